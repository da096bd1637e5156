find_package(benchmark REQUIRED)

add_executable(kernel-benchmarks kernels.cc)
target_link_libraries(kernel-benchmarks PRIVATE nightbench_kernels benchmark::benchmark_main)
