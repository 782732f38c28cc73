#!/bin/sh
# The main job, in the current folder, with the `relix` and the `mpirun` that are on the PATH.
set -eu
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
relix demo --out corpus --sentences 1000
relix import --train corpus/train-plain.jsonl --test corpus/test-plain.jsonl --out data
mpirun --allow-run-as-root --oversubscribe --bind-to none -np 2 \
    relix train data --out run --preset fast --hidden 16 --epochs 6 --batch-size 20 </dev/null
grep -q '"ranks": *2' run/result.json
grep -o '"name":"[^"]*"' corpus/test-plain.jsonl | cut -d'"' -f4 | sort -u | sed 's/.*/&\t&/' >names.tsv
relix extract run corpus/test-plain.jsonl --names names.tsv --out facts.jsonl
grep -q '"evidence"' facts.jsonl
relix report run --out report
grep -q '<svg' report/index.html
