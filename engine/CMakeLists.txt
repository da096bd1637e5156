find_package(fmt REQUIRED GLOBAL)
find_package(OpenMP REQUIRED)

nightbench_sources(sources graph plan reference ops passes program verify)
add_library(nightbench_engine STATIC ${sources})
nightbench_product(nightbench_engine)
target_link_libraries(nightbench_engine PUBLIC nightbench_kernels fmt::fmt PRIVATE OpenMP::OpenMP_CXX)
target_precompile_headers(nightbench_engine PRIVATE
  <algorithm> <cmath> <deque> <functional> <map> <memory> <numeric> <optional> <random> <span>
  <string> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)

nightbench_sources(sources worker)
add_executable(nightbench-worker ${sources})
nightbench_product(nightbench-worker)
target_link_libraries(nightbench-worker PRIVATE
  nightbench_models nlohmann_json::nlohmann_json PkgConfig::xxhash)

option(NIGHTBENCH_JEMALLOC "Link the worker to jemalloc, which sanitizers cannot share a process with" ON)
if(NIGHTBENCH_JEMALLOC)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc>=5.3)
  target_link_libraries(nightbench-worker PRIVATE PkgConfig::jemalloc)
  target_compile_definitions(nightbench-worker PRIVATE NIGHTBENCH_JEMALLOC)
endif()
