find_package(hwy 1.4 REQUIRED GLOBAL)
find_package(dnnl 3.11 REQUIRED GLOBAL)
find_package(OpenMP REQUIRED)

nightbench_sources(sources .)
add_library(nightbench_kernels STATIC ${sources})
nightbench_product(nightbench_kernels)
target_link_libraries(nightbench_kernels PRIVATE hwy::hwy DNNL::dnnl OpenMP::OpenMP_CXX)

# Highway builds AVX2, AVX-512 and NEON, and the baseline that every x86-64 has. Its other targets
# add nothing to f32 arithmetic, and SVE vectors cannot be held in arrays.
target_compile_definitions(nightbench_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_NEON_BF16)")
