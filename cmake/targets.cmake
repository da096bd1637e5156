option(NIGHTBENCH_WERROR "Treat warnings in the product's source as errors" OFF)

# Product code: includes are spelt from the repository's root, and warnings are on.
function(nightbench_product target)
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${NIGHTBENCH_WERROR}>:-Werror>)
endfunction()

# Every .cc file below the given folders, so that a new file needs no build change.
function(nightbench_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# A GoogleTest program. Tests are built unoptimised: their compile time outweighs their run time.
function(nightbench_test target)
  add_executable(${target} ${ARGN})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${target} PRIVATE GTest::gmock_main rapidcheck nlohmann_json::nlohmann_json)
  target_compile_options(${target} PRIVATE -O0)
  target_compile_definitions(${target} PRIVATE
    NIGHTBENCH_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    NIGHTBENCH_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  # A fixed seed makes a property test's failure repeat.
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST
    PROPERTIES TIMEOUT 240 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

# Compiles text files into the target, as `name`: a map from file name to contents, which `header`
# declares. A program then always has the very files that it was written for.
function(nightbench_embed target name header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(entries "")
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME file)
    file(READ "${path}" text)
    string(APPEND entries "{\"${file}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}.cc")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include "@header@"
const std::map<std::string_view, std::string_view> nightbench::@name@ = {@entries@};
]])
  target_sources(${target} PRIVATE "${source}")
endfunction()
