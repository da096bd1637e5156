# rattler-build build --recipe packaging/conda --channel conda-forge --output-dir ../packages
package:
  name: nightbench
  version: 0.1.0

source:
  path: ../..

build:
  script:
    - >-
      cmake $CMAKE_ARGS -B build -G Ninja -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_INSTALL_PREFIX="$PREFIX"
      -DBUILD_TESTING=OFF -DNIGHTBENCH_BUNDLE_LIBRARIES=OFF
    - cmake --build build --parallel "$CPU_COUNT"
    - cmake --install build

requirements:
  build:
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake
    - ninja
    - pkg-config
  # The versions are those of environment.yml.
  host:
    - onednn 3.13.4.* omp*
    - libgomp
    - libhwy 1.4.*
    - jemalloc 5.3.*
    - libhwloc 2.15.*
    - libxml2-devel
    - nlohmann_json
    - fmt
    - spdlog >=1.17
    - cli11
    - libsqlite
    - sqlitecpp
    - indicators
    - xxhash
    - libsodium
    - inja
    - libonnx 1.22.*
    - libprotobuf
  run:
    - onednn * omp*

tests:
  - script:
      - nightbench --version
      - nightbench nightly --config quick --dry-run
      - nightbench run squeezenet1_1 --batch 1 --threads 1 --pair-time 0.1

about:
  summary: Times CPU inference night after night, and says what got slower
  license: MIT
  license_file: LICENSE
