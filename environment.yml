# Everything that builds, runs and tests nightbench. The scripts install it into .deps/build.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=14
  - cmake
  - ninja
  - pkg-config
  - ccache
  - patchelf
  - onednn=3.13.4=omp*
  - libhwy=1.4
  - jemalloc=5.3
  - libhwloc=2.15
  - libxml2-devel
  - nlohmann_json
  - spdlog>=1.17
  - cli11
  - sqlitecpp
  - indicators
  - xxhash
  - libsodium
  - inja
  - libonnx=1.22
  - libprotobuf
  - gtest
  - rapidcheck
  - benchmark
