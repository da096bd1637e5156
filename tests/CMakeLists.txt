find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(engine)
add_subdirectory(harness)
add_subdirectory(onnx)
add_subdirectory(benchmarks)
add_subdirectory(fuzz)
