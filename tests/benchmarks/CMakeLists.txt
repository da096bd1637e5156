find_package(benchmark REQUIRED)

add_executable(engine-benchmarks compile.cc kernels.cc)
target_link_libraries(engine-benchmarks PRIVATE nightbench_engine benchmark::benchmark_main)
