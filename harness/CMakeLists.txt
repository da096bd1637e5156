find_package(fmt REQUIRED)
find_package(spdlog 1.15 REQUIRED)
find_package(SQLiteCpp REQUIRED)
# SQLiteCpp links SQLite by a name that CMake has deprecated, which we cannot act on.
set_property(TARGET SQLite::SQLite3 PROPERTY DEPRECATION)
find_package(CLI11 REQUIRED)
find_package(indicators REQUIRED)
find_package(inja 3.5 REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.12)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

# Neither OpenMP nor oneDNN belongs here: an OpenMP runtime narrows the affinity mask that workers
# would inherit.
nightbench_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
list(FILTER sources EXCLUDE REGEX "/harness/main\\.cc$")
add_library(harness STATIC ${sources})
nightbench_product(harness)
file(GLOB templates CONFIGURE_DEPENDS report/templates/*)
nightbench_embed(harness kEmbeddedFiles harness/base/embedded.h ${templates}
  "${PROJECT_SOURCE_DIR}/scripts/python_worker/nightbench_worker/backends.json")
target_link_libraries(harness
  PUBLIC fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json SQLiteCpp Threads::Threads
  PRIVATE CLI11::CLI11 pantor::inja indicators::indicators PkgConfig::hwloc PkgConfig::sodium
    PkgConfig::xxhash)
target_precompile_headers(harness PRIVATE
  <algorithm> <chrono> <filesystem> <functional> <map> <memory> <optional> <set> <string> <vector>
  <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp> <spdlog/spdlog.h>)

# The harness mostly waits for workers, so it is built for a short compile. The probes are timed.
target_compile_options(harness PRIVATE -O1)
set_source_files_properties(host/probes.cc PROPERTIES
  COMPILE_OPTIONS "-O2;-ffp-contract=fast" SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(commands/command_line.cc PROPERTIES
  COMPILE_DEFINITIONS NIGHTBENCH_VERSION="${PROJECT_VERSION}")

add_executable(nightbench main.cc)
nightbench_product(nightbench)
target_compile_options(nightbench PRIVATE -O1)
target_link_libraries(nightbench PRIVATE harness)
