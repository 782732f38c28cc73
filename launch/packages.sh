# shellcheck shell=bash disable=SC2034
# Sourced by the set-up scripts: which Debian packages relix needs, and which of them are missing.

libraries=(
    libarchive-dev libcmocka-dev libcsv-dev libicu-dev libjson-c-dev libprotobuf-c-dev
    librandom123-dev libserd-dev libunistring-dev libxxhash-dev libyajl-dev libzstd-dev zlib1g-dev
    protobuf-c-compiler protobuf-compiler
)

# Prints those of its arguments that dpkg has not installed.
missing_packages() {
    local package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            echo "$package"
    done
}

# Installs those of its arguments that are missing, through sudo if need be.
install_packages() {
    local missing as_root=()
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    if ((EUID != 0)); then
        as_root=(sudo)
        if ! command -v sudo >/dev/null || ! sudo true; then
            echo "That needs root. Without it, run launch/setup-without-root.sh" >&2
            return 1
        fi
    fi
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Makes the Python environment RELIX_VENV, and installs the requirements file $1 there once.
python_environment() {
    local installed
    installed=$RELIX_VENV/installed-$(cksum <"$1" | cut -d' ' -f1)
    [[ ! -e $installed ]] || return 0
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    python3 -m venv "$RELIX_VENV"
    "$RELIX_VENV/bin/pip" install --quiet --no-compile --requirement "$1" >&2
    touch "$installed"
}
