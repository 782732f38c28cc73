#!/usr/bin/env bash
# Builds build/relix on Debian or Ubuntu without root, against the MPI whose mpicc is on the PATH.
# Missing libraries are downloaded and unpacked into build/deps, where relix then finds them.
#
#     module load openmpi; launch/setup-without-root.sh [CMAKE OPTIONS]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath -m "${RELIX_BUILD:-$root/build}")
deps=$build/deps
# shellcheck source=launch/packages.sh
source "$root/launch/packages.sh"

for tool in "${CC:-cc}" mpicc make apt-get; do
    command -v "$tool" >/dev/null && continue
    echo "This needs $tool on the PATH; docs/cluster.md has the other ways to build." >&2
    exit 1
done

unpack() {
    # apt keeps its lists and downloads here, and still sees what the system has installed.
    local apt=(apt-get -qq -o Dir::State::Lists="$deps/apt/lists" -o Dir::Cache="$deps/apt"
        -o Debug::NoLocking=true)
    mkdir -p "$deps/apt/lists/partial" "$deps/apt/archives/partial"
    echo "Downloading $*" >&2
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends "$@"
    for package in "$deps"/apt/archives/*.deb; do dpkg -x "$package" "$deps"; done
    rm -r "$deps/apt"

    # A package's link may lead to a file of one that the system has, or the other way round.
    local link target
    while IFS= read -r -d '' link; do
        target=$(realpath -m "$link")
        for target in "${target#"$deps"}" "$deps$target"; do
            if [[ -e $target ]]; then ln -sfn "$target" "$link"; fi
        done
    done < <(find "$deps" -xtype l -print0)
}

command -v cmake >/dev/null || libraries+=(cmake)
mapfile -t missing < <(missing_packages "${libraries[@]}")
if ((${#missing[@]})) && [[ $(cat "$deps/unpacked" 2>/dev/null) != "${missing[*]}" ]]; then
    unpack "${missing[@]}" >&2
    echo "${missing[*]}" >"$deps/unpacked"
fi

triplet=$("${CC:-cc}" -print-multiarch)
lib=$deps/usr/lib/$triplet
search=$lib:$deps/lib/$triplet
export PATH=$PATH:$deps/usr/bin LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$search
# The older kind of run path also serves the libraries' own libraries.
RELIX_BUILD=$build exec "$root/launch/setup.sh" \
    -DCMAKE_PREFIX_PATH="$deps/usr" \
    -DCMAKE_BUILD_RPATH="${search//:/;}" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags \
    -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--disable-new-dtags "$@"
