file(GLOB sources CONFIGURE_DEPENDS *.cc)
nightbench_test(harness_test ${sources})
target_link_libraries(harness_test PRIVATE harness)
target_precompile_headers(harness_test PRIVATE
  <filesystem> <fmt/format.h> <gmock/gmock.h> <gtest/gtest.h> <nlohmann/json.hpp>)
if(TARGET nightbench)
  add_dependencies(harness_test nightbench)
endif()
