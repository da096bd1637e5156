# With NIGHTBENCH_FUZZ these are fuzzers (see scripts/fuzz); without, tests that replay their seeds.
option(NIGHTBENCH_FUZZ "Link the fuzz targets to libFuzzer" OFF)

# A library of just those sources of `whole` that match `pattern`, since fuzzers are slow to compile.
function(fuzz_subset name whole pattern)
  if(NOT NIGHTBENCH_FUZZ)
    add_library(${name} ALIAS ${whole})
    return()
  endif()
  get_target_property(sources ${whole} SOURCES)
  list(FILTER sources INCLUDE REGEX "${pattern}")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC $<TARGET_PROPERTY:${whole},INCLUDE_DIRECTORIES>)
  target_compile_definitions(${name} PUBLIC $<TARGET_PROPERTY:${whole},COMPILE_DEFINITIONS>)
  target_compile_options(${name} PRIVATE -ffunction-sections)
  target_link_libraries(${name} PUBLIC ${ARGN})
  target_link_options(${name} PUBLIC LINKER:--gc-sections)
endfunction()

function(fuzz_target name)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_compile_definitions(fuzz_${name} PRIVATE NIGHTBENCH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  if(NIGHTBENCH_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_compile_options(fuzz_${name} PRIVATE -O0)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
    file(GLOB faults faults/${name})
    add_test(NAME Fuzz.${name}
      COMMAND fuzz_${name} "${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name}" ${faults})
  endif()
endfunction()

add_library(fuzz_replay OBJECT replay.cc)
target_include_directories(fuzz_replay PRIVATE "${PROJECT_SOURCE_DIR}")

find_package(spdlog REQUIRED)
string(JOIN "|" readers
  base/ config/ host/memory measure/command_output measure/replies placement/[^t] process/
  records/build records/case records/finding records/json records/row upstream/[^n] kEmbeddedFiles)
fuzz_subset(fuzz_harness harness "/(${readers})" fmt::fmt spdlog::spdlog PkgConfig::xxhash)
fuzz_subset(fuzz_models nightbench_models "/models/(\\./)?(files/|onnx/|[a-z]+\\.cc)"
  nightbench_engine PkgConfig::xxhash)

fuzz_target(config fuzz_harness)
fuzz_target(csv fuzz_harness)
fuzz_target(reply fuzz_harness)
fuzz_target(safetensors fuzz_models)
fuzz_target(onnx fuzz_models ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_sources(fuzz_onnx PRIVATE onnx_mutator.cc)
