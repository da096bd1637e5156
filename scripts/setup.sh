# shellcheck shell=bash
# Sourced by the other scripts: installs environments into .deps/ and builds with them.
# Everything here prints on stderr, so that `scripts/run --json` leaves stdout to the program.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# install_environment NAME FILE: makes .deps/NAME match the conda environment file.
install_environment() {
  local prefix=$root/.deps/$1 file=$root/$2 installer
  cmp -s "$file" "$prefix/made-from.yml" && return
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  if [[ -z $installer ]]; then
    echo "nightbench needs micromamba, mamba or conda on PATH to install its dependencies." >&2
    echo "Get one: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 2
  fi
  echo "Installing $2 into .deps/$1" >&2
  rm -rf "$prefix"
  "$installer" env create --quiet --yes --prefix "$prefix" --file "$file" >&2
  cp "$file" "$prefix/made-from.yml"
}

# with_toolchain COMMAND...: runs a command with the installed compiler and libraries first in line.
with_toolchain() {
  local prefix=$root/.deps/build
  PATH=$prefix/bin:$PATH CXX=$prefix/bin/g++ CMAKE_PREFIX_PATH=$prefix \
    CMAKE_CXX_COMPILER_LAUNCHER=$prefix/bin/ccache CCACHE_BASEDIR=$root \
    CCACHE_DIR=${CCACHE_DIR:-$root/.deps/ccache} \
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime \
    env -C "$root" "$@"
}

# configure PRESET
configure() {
  local folder=$root/build
  [[ $1 == release ]] || folder+=-$1
  install_environment build environment.yml
  [[ $folder/build.ninja -nt $root/CMakePresets.json &&
    $folder/build.ninja -nt $root/.deps/build/made-from.yml ]] ||
    with_toolchain cmake --preset "$1" --fresh --log-level=WARNING >&2
}

# build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  configure "$preset"
  with_toolchain cmake --build --preset "$preset" --parallel "$(nproc)" --target "${@:-all}" >&2
}
