#!/usr/bin/env bash
# Compiles all of relix for arm64, and runs the kernels' tests under qemu-user. It needs Debian's
# gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user, and installs nothing: the arm64
# libraries are unpacked into build-arm64/root.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build-arm64
libs=$build/root
lib=$libs/usr/lib/aarch64-linux-gnu
# shellcheck source=launch/packages.sh
source "$root/launch/packages.sh"

# The packages of the headers, and those that they need directly, which have the shared libraries.
unpack() {
    local apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work")
    local wanted
    mkdir -p "$work/lists/partial" "$libs/usr/lib"
    ln -sfn usr/lib "$libs/lib"
    apt-get "${apt[@]}" update
    mapfile -t wanted < <(printf '%s\n' "${libraries[@]}" libopenmpi-dev | grep -e '-dev$')
    mapfile -t -O "${#wanted[@]}" wanted < <(apt-cache "${apt[@]}" depends --important "${wanted[@]}" |
        awk '$2 ~ /^lib/ && $2 !~ /-dev$|^libc6$/ { print $2 }')
    (cd "$work" && apt-get "${apt[@]}" download "${wanted[@]}")
    for package in "$work"/*.deb; do dpkg --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$libs"; done
    find "$lib" -lname '/*' -exec sh -c 'ln -sfn "$0$(readlink "$1")" "$1"' "$libs" {} \;
}

if [[ $(cat "$build/unpacked" 2>/dev/null) != "${libraries[*]}" ]]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    unpack
    echo "${libraries[*]}" >"$build/unpacked"
fi

# The libraries' own libraries are not there, and the kernels' tests call nothing that needs them.
cmake -S "$root" -B "$build" --log-level=WARNING -DRELIX_WERROR=ON -DCMAKE_C_FLAGS_RELEASE=-O1 \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    -DCMAKE_FIND_ROOT_PATH="$libs" -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
    -DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed,--allow-shlib-undefined \
    -DMPI_C_HEADER_DIR="$lib/openmpi/include" -DMPI_C_LIB_NAMES=mpi -DMPI_mpi_LIBRARY="$lib/openmpi/lib/libmpi.so" \
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;/usr/aarch64-linux-gnu;-E;LD_LIBRARY_PATH=$lib" >/dev/null
cmake --build "$build" --parallel "$(nproc)" >/dev/null
cd "$build"
ctest --output-on-failure --no-tests=error --tests-regex '^test_(kernels|crf|translate)[a-z_]*$' --exclude-regex gpu
