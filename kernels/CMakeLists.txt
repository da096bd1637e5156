find_package(hwy 1.4 REQUIRED GLOBAL)
find_package(dnnl 3.11 REQUIRED GLOBAL)
find_package(OpenMP REQUIRED)

nightbench_sources(sources .)
add_library(nightbench_kernels STATIC ${sources})
nightbench_product(nightbench_kernels)
target_link_libraries(nightbench_kernels PRIVATE hwy::hwy DNNL::dnnl OpenMP::OpenMP_CXX)

# Highway builds AVX2, AVX-512 and NEON, the last two also with bf16 instructions, and the baseline
# that every x86-64 has. Its other targets add nothing that we use, and SVE vectors cannot be held
# in arrays.
target_compile_definitions(nightbench_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")

# A tile takes every register. With these, GCC keeps all of its sums there.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(gemm/microkernels.cc image/depthwise.cc PROPERTIES
    COMPILE_OPTIONS "-fira-region=one;-fschedule-insns;-fsched-pressure")
endif()
