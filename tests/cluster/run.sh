#!/usr/bin/env bash
# The tests that need root and take minutes: a real Slurm, two hosts, and a full disk. All of it
# lives in temporary folders and network namespaces, and leaves the machine's own services alone.
#
#     sudo tests/cluster/run.sh [PYTEST OPTIONS]
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=launch/packages.sh
source "$root/launch/packages.sh"

((EUID == 0)) || { echo "These tests need root." >&2; exit 2; }
"$root/launch/setup.sh"
needed=(iproute2 libpmix-dev munge slurm-client slurmctld slurmd)
command -v "${PYTEST:-pytest}" >/dev/null || needed+=(python3-pytest)
install_packages "${needed[@]}"
exec "${PYTEST:-pytest}" "$root/tests/cluster" "$@"
