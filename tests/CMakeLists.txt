find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests preload these into shells too, which have no sanitizer's runtime.
function(preloadable_library name source)
  add_library(${name} SHARED ${source})
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
endfunction()

add_subdirectory(engine)
add_subdirectory(harness)
add_subdirectory(onnx)
add_subdirectory(benchmarks)
add_subdirectory(fuzz)
