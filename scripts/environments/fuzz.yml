# The compiler and runtime of the fuzzers. scripts/fuzz installs them into .deps/fuzz.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22
  - compiler-rt=22
  - gxx=14
  - llvm-openmp
  - llvm-tools=22
