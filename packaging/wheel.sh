#!/usr/bin/env bash
# Builds the wheel that holds the command and all its libraries. Run launch/setup.sh first.
#
#     packaging/wheel.sh [FOLDER]
#
# It links to the Open MPI of PyPI. That build has no plug-ins, so a copy of its library works
# wherever it lies, under the mpirun of the `mpi` extra or any other that speaks PMIx.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=launch/packages.sh
source "$root/launch/packages.sh"
RELIX_VENV=${RELIX_BUILD:-$root/build}/wheel-tools
python_environment "$root/packaging/requirements.txt"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

export PATH=$RELIX_VENV/bin:$PATH
pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir "$work" \
    --config-settings cmake.define.MPI_C_COMPILER="$RELIX_VENV/bin/mpicc" "$root"
auditwheel repair --zip-compression-level 6 --wheel-dir "${1:-$root/dist}" "$work"/*.whl
