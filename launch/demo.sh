#!/usr/bin/env bash
# Builds relix, then on two ranks imports an invented corpus, trains a sentence-level and a
# bag-level model, scores them, predicts a few new sentences, and writes a report. Last it trains a
# joint model, which turns documents into a spreadsheet of facts. All of it goes to build/demo.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/launch/setup.sh"
build=$(cd "${RELIX_BUILD:-$root/build}" && pwd)
# shellcheck source=launch/packages.sh
source "$root/launch/packages.sh"
RELIX_VENV=${RELIX_VENV:-$build/venv}
python_environment "$root/python/requirements.txt"
# So that `import relix` finds the package that was just built.
echo "$build/python" >"$("$RELIX_VENV/bin/python" -c 'import site; print(site.getsitepackages()[0])')/relix.pth"
mkdir -p "$build/demo"
cd "$build/demo"
rm -rf corpus data sentences bags report mentions joint facts.csv # an earlier demo's

# Ranks on one machine need no network, and may have to share a core.
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo

alone() {
    printf '\n$ relix %s\n' "$*"
    "$build/relix" "$@"
}

on_two_ranks() {
    printf '\n$ mpirun -np 2 relix %s\n' "$*"
    mpirun --allow-run-as-root --oversubscribe --bind-to none -np 2 "$build/relix" "$@" </dev/null
}

alone demo --out corpus
alone import --train corpus/train-plain.jsonl --dev corpus/dev-plain.jsonl \
    --test corpus/test-plain.jsonl --out data
on_two_ranks train data --out sentences --preset fast
on_two_ranks train data --out bags --preset capsule
alone predict sentences corpus/new.jsonl
RELIX_PYTHON=$RELIX_VENV/bin/python alone report sentences --out report
alone import --train corpus/mentions.jsonl --out mentions
on_two_ranks train mentions --out joint --preset joint --epochs 3
on_two_ranks extract joint corpus/documents.jsonl --out facts.csv
head -n 6 facts.csv | cut -d, -f1-5

printf '\nThe models are in %s, %s and %s.\n' "$PWD/sentences" "$PWD/bags" "$PWD/joint"
printf 'Open %s in a browser, and %s in a spreadsheet.\n' "$PWD/report/index.html" "$PWD/facts.csv"
