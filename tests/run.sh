#!/usr/bin/env bash
# Builds relix, and runs the unit tests and then the command-line tests.
#
#     tests/run.sh [PYTEST OPTIONS]
#
# RELIX_BUILD names another build folder, RELIX_PEER_PYTHON a Python with PyTorch, and RELIX_DATA a
# folder of real data sets. Tests that need one of the last two are skipped, visibly, without it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=launch/packages.sh
source "$root/launch/packages.sh"
"$root/launch/setup.sh"
RELIX_BUILD=$(cd "${RELIX_BUILD:-$root/build}" && pwd)
export RELIX_BUILD
RELIX_VENV=${RELIX_VENV:-$RELIX_BUILD/venv}

python_environment "$root/tests/requirements.txt"
(cd "$RELIX_BUILD" && ctest --output-on-failure --parallel "$(nproc)")
"$RELIX_VENV/bin/python" -m pytest -q -rs -p no:cacheprovider "$root/tests/cli" "$@"
