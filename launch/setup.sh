#!/usr/bin/env bash
# Builds build/relix. On Debian and Ubuntu it first installs what is missing.
#
#     launch/setup.sh [CMAKE OPTIONS]
#
# RELIX_BUILD names another build folder. Without root, see launch/setup-without-root.sh.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=${RELIX_BUILD:-$root/build}
# shellcheck source=launch/packages.sh
source "$root/launch/packages.sh"

install_missing() {
    local needed=("${libraries[@]}")
    # Tools that are on the PATH already, such as a site's own MPI, are used as they are.
    command -v "${CC:-cc}" >/dev/null || needed+=(gcc libc6-dev)
    command -v cmake >/dev/null || needed+=(cmake)
    command -v make >/dev/null || needed+=(make)
    [[ $(command -v mpicc) =~ ^(|/usr/bin/mpicc|/bin/mpicc)$ ]] && needed+=(openmpi-bin libopenmpi-dev)
    install_packages "${needed[@]}"
}

# Libraries that come from elsewhere are named by CMAKE_PREFIX_PATH, now or when first configured.
brings_own_libraries() {
    [[ -n ${CMAKE_PREFIX_PATH:-} || $* == *CMAKE_PREFIX_PATH* ]] ||
        grep -qs '^CMAKE_PREFIX_PATH[^=]*=.' "$build/CMakeCache.txt"
}

if command -v apt-get >/dev/null && ! brings_own_libraries "$@"; then
    install_missing
fi
cmake -S "$root" -B "$build" --log-level=WARNING "$@" >&2
cmake --build "$build" --parallel "$(nproc)" >&2
echo "Built $build/relix" >&2
