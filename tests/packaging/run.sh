#!/usr/bin/env bash
# Installs relix in each of the ways of docs/install.md, away from the checkout, and runs the main job.
# The wheel goes into a minimal Debian root that has only Python, and the Debian package into one
# that has nothing. It needs root and debootstrap, and takes some minutes. The git URL gives the last commit.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$root/launch/setup.sh"
"$root/packaging/wheel.sh" "$work/packages"
cpack --config "${RELIX_BUILD:-$root/build}/CPackConfig.cmake" -B "$work/packages"
cp "$root/tests/packaging/job.sh" "$work/packages"
python3 -m venv "$work/git"
"$work/git/bin/pip" download --quiet --dest "$work/packages" "$(echo "$work"/packages/*.whl)[mpi]"

# shellcheck disable=SC1091
debootstrap --variant=minbase "$(source /etc/os-release && echo "$VERSION_CODENAME")" "$work/bare" >/dev/null
cp -r "$work/packages" "$work/bare/packages"

# Runs the commands $2 in a new copy of the bare root, named $1. The mounts end with them.
in_root() {
    cp -a "$work/bare" "$work/$1"
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
        exec env -i HOME=/root PATH=/env/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive chroot "$0" sh -ec "$1"' \
        "$work/$1" "$2"
    echo "== The $1 works."
}

install='apt-get install -y -qq --no-install-recommends'
in_root wheel "$install python3-venv >/dev/null; python3 -m venv /env
    pip install --quiet --no-index --find-links /packages 'relix[mpi]'; cd; /packages/job.sh"
in_root package "$install /packages/*.deb >/dev/null; cd; /packages/job.sh"

"$work/git/bin/pip" install --quiet "git+file://$root"
(cd "$work/git" && PATH=$work/git/bin:$PATH "$work/packages/job.sh")
echo "== The git URL works."
