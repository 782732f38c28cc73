#!/usr/bin/env bash
# Builds relix, and runs the unit tests beside the command-line tests.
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
export RELIX_BUILD OMP_WAIT_POLICY=passive # tests share the cores
RELIX_VENV=${RELIX_VENV:-$RELIX_BUILD/venv}

python_environment "$root/tests/requirements.txt"
(cd "$RELIX_BUILD" && ctest --output-on-failure --parallel "$(nproc)" >unit-tests.log) &
status=0
"$RELIX_VENV/bin/python" -m pytest -q -rsfE -p no:cacheprovider --numprocesses logical --maxprocesses 8 \
    --dist loadfile "$root/tests/cli" "$@" || status=$?
wait $! || status=$?
cat "$RELIX_BUILD/unit-tests.log"
exit "$status"
