file(GLOB sources CONFIGURE_DEPENDS *.cc)
nightbench_test(harness_test ${sources})
target_link_libraries(harness_test PRIVATE harness)
# The linker keeps the first copy of a template. Were that the tests' unoptimised one, the simulated
# nights would take three times as long.
target_link_options(harness_test PRIVATE
  "LINKER:--whole-archive,$<TARGET_FILE:harness>,--no-whole-archive")
target_precompile_headers(harness_test PRIVATE
  <filesystem> <fmt/format.h> <gmock/gmock.h> <gtest/gtest.h> <nlohmann/json.hpp>)
target_compile_definitions(harness_test PRIVATE NIGHTBENCH_CMAKE="${CMAKE_COMMAND}")
add_dependencies(harness_test nightbench nightbench-worker)

# The fake worker finds its library through an RPATH, which outranks any search path, as the real
# one does.
foreach(factor 1.0 1.2)
  preloadable_library(fake_library_${factor} fake_worker/library.cc)
  target_compile_definitions(fake_library_${factor} PRIVATE FAKE_LIBRARY_FACTOR=${factor})
  set_target_properties(fake_library_${factor} PROPERTIES OUTPUT_NAME fake
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/library_${factor}")
endforeach()
add_executable(fake_worker fake_worker/main.cc)
target_compile_options(fake_worker PRIVATE -O0)
target_link_libraries(fake_worker PRIVATE fake_library_1.0 nlohmann_json::nlohmann_json)
target_link_options(fake_worker PRIVATE -Wl,--disable-new-dtags)
set_target_properties(fake_worker PROPERTIES BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/library_1.0" RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(harness_test fake_worker fake_library_1.2)
target_compile_definitions(harness_test PRIVATE NIGHTBENCH_FAKE_DIR="${CMAKE_CURRENT_BINARY_DIR}")
