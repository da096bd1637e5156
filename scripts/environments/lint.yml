# The linters. scripts/lint installs them into .deps/lint.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22
  - clang=22
  - llvm-openmp
  - shellcheck
  - ruff
  - mypy
