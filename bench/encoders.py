#!/usr/bin/env python3
"""Time relix's pretrained encoders beside PyTorch and ONNX Runtime on SemEval, and print a Markdown table.

    bench/encoders.py                     everything, in about a quarter of an hour
    bench/encoders.py --only small_train  some parts

It needs RELIX_DATA, and a --peer-python with torch, transformers, onnx and onnxruntime. The peer runs
in fp32 and, where the processor has it, in bf16, and its best counts.
"""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from run import BUILD, CORES, PEER, REAL_FILES, Bench, Speed, held_to_avx2, main, relix, row, timed

SEMEVAL = REAL_FILES["semeval"]


@dataclass(frozen=True)
class Encoder:
    label: str
    name: str
    steps: int  # for relix, whose start and saving count against it; the peer is timed on its steps alone
    peer_steps: int
    sentences: int  # to predict
    corpus: str = "semeval"

    @property
    def preset(self) -> str:
        return f"markers --encoder {self.name} --batch-size 32 --no-typed-marks"


SMALL = Encoder("MiniLM-L6", "sentence-transformers/all-MiniLM-L6-v2", 100, 24, 7200)
BASE = Encoder("bert-base", "google-bert/bert-base-cased", 40, 8, 1600)
LONG = Encoder("MiniLM-L6, 200 words", SMALL.name, 10, 2, 640, "long")


class EncoderBench(Bench):
    def precisions(self) -> list[list[str]]:
        has_bf16 = "bf16" in Path("/proc/cpuinfo").read_text() and not held_to_avx2()
        return [[], ["--bf16"]] if has_bf16 else [[]]

    def transformer(self, encoder: Encoder, steps: int, *args: str, processes: int = 1) -> Speed:
        file = self.file(encoder.corpus, encoder.sentences)
        command = [self.python, "-B", PEER / "transformer.py", encoder.name, file, "--steps", steps, *args]
        with ThreadPoolExecutor(processes) as pool:
            runs = list(pool.map(lambda _: timed(command, OMP_NUM_THREADS=str(CORES // processes)), range(processes)))
        rate = sum(json.loads(run.output)["sentences_per_second"] for run in runs)
        layout = ("processes" if processes > 1 else "threads") + (", bf16" if "--bf16" in args else "")
        return Speed(rate, sum(run.mib for run in runs), layout)

    def fine_tune(self, encoder: Encoder, steps: int, options: str = "") -> Speed:
        data = self.shards(self.file(encoder.corpus, encoder.sentences))
        timing, result = self.train(data, f"{encoder.preset} {options}", steps, 1, CORES)
        return Speed(result["sentences"] / timing.seconds, timing.mib, "threads")

    def time_training(self, encoder: Encoder) -> None:
        ours, theirs = [], list[Speed]()
        for _ in range(self.rounds):
            ours.append(self.fine_tune(encoder, encoder.steps))
            theirs += [self.transformer(encoder, encoder.peer_steps, *bf16) for bf16 in self.precisions()]
        self.compare(f"Fine-tune {encoder.label}", 0, ours, theirs)
        if encoder is SMALL and not held_to_avx2():
            exact = self.fine_tune(encoder, encoder.steps // 2, "--precision fp32")
            self.compare("The same, both in fp32", 0, [exact], [s for s in theirs if "bf16" not in s.layout])

    def sentences(self, count: int) -> Path:
        path = self.work / f"sentences-{count}.jsonl"
        if not path.exists():
            lines = relix("dump", self.shards(SEMEVAL), "--split", "train").output.splitlines(keepends=True)
            path.write_text("".join(lines[:count]))
        return path

    def predictions(self, encoder: Encoder, precision: str) -> Iterator[Speed]:
        for _ in range(self.rounds):
            file = self.file("long", encoder.sentences) if encoder is LONG else self.sentences(encoder.sentences)
            timing = relix("predict", self.work / "run", file, "--precision", precision)
            yield Speed(encoder.sentences / timing.seconds, timing.mib, precision)

    def time_prediction(self, encoder: Encoder) -> None:
        self.fine_tune(encoder, 1)
        steps = 3 * encoder.peer_steps
        torch = [self.transformer(encoder, steps, "--infer", *bf16) for bf16 in self.precisions()]
        best = self.precisions()[max(range(len(torch)), key=lambda i: torch[i].rate)]
        torch.append(self.transformer(encoder, steps, "--infer", *best, processes=CORES))
        int8 = list(self.predictions(encoder, "int8"))
        self.compare(f"Predict with {encoder.label}", 0, list(self.predictions(encoder, "auto")), torch)
        self.compare("The same in int8", 0, int8, torch)
        if not held_to_avx2():  # ONNX Runtime has no such switch
            onnx = self.transformer(encoder, steps, "--infer", "--runtime", "onnx-int8")
            self.compare("The same against ONNX Runtime's int8", 0, int8, [onnx])

    def time_latency(self, encoder: Encoder) -> None:
        self.fine_tune(encoder, 1)
        start = statistics.median(relix("predict", self.work / "run", self.sentences(1)).seconds for _ in range(7))
        command, waits = [str(BUILD / "relix"), "predict", str(self.work / "run"), "--format", "opennre"], []
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdin and server.stdout
            for line in self.sentences(60).read_text().splitlines():
                asked = time.perf_counter()
                print(line, file=server.stdin, flush=True)
                server.stdout.readline()
                waits.append(time.perf_counter() - asked)
        times = f"{1e3 * start:.0f} ms; {1e3 * statistics.median(waits):.1f} ms"
        row(f"One sentence with {encoder.label}: from process start; on an open pipe", times)

    def part_small_train(self) -> None:
        self.time_training(SMALL)

    def part_small_predict(self) -> None:
        self.time_prediction(SMALL)

    def part_base_train(self) -> None:
        self.time_training(BASE)

    def part_base_predict(self) -> None:
        self.time_prediction(BASE)

    def part_long(self) -> None:
        self.time_training(LONG)
        self.time_prediction(LONG)

    def part_latency(self) -> None:
        for encoder in (SMALL, BASE):
            self.time_latency(encoder)

    def part_threads(self) -> None:
        many, two = (self.train(self.shards(SEMEVAL), SMALL.preset, 8, 1, threads)[0].mib for threads in (16, 2))
        row(
            "Memory of fine-tuning MiniLM-L6 on 16 threads",
            f"{many:,.0f} MiB",
            f"{two:,.0f} MiB on 2",
            f"{many / two:.2f}",
        )


if __name__ == "__main__":
    main(EncoderBench, __doc__)
