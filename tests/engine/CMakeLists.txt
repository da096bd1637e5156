file(GLOB sources CONFIGURE_DEPENDS *.cc)
nightbench_test(engine_test ${sources})
target_link_libraries(engine_test PRIVATE nightbench_models ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_precompile_headers(engine_test PRIVATE
  <filesystem> <fmt/format.h> <gmock/gmock.h> <gtest/gtest.h> <nlohmann/json.hpp> <random>)

preloadable_library(faulty_onednn faulty_onednn/execute.cc)
target_link_libraries(faulty_onednn PRIVATE DNNL::dnnl ${CMAKE_DL_LIBS})
target_compile_definitions(engine_test PRIVATE NIGHTBENCH_FAULTY_ONEDNN="$<TARGET_FILE:faulty_onednn>")
preloadable_library(other_onednn faulty_onednn/version.cc)
target_link_libraries(other_onednn PRIVATE DNNL::dnnl)
target_compile_definitions(engine_test PRIVATE NIGHTBENCH_OTHER_ONEDNN="$<TARGET_FILE:other_onednn>")
add_dependencies(engine_test faulty_onednn other_onednn nightbench nightbench-worker)
