"""`relix report`: a page of tables and plots about finished runs. The numbers come from C; this draws them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from relix._command import parser
from relix.report import analysis, curves, folder

StrPath = str | os.PathLike[str]

EXAMPLES = """\
  relix report run --out report
  relix report runs/baseline runs/five --out report
  relix report runs/capsule --curve PCNN+ATT=pcnn-att.txt --out report
  relix report run --tagger tagger-run --out report
  relix report copied-run --data data --split dev --out report
"""


def write(
    runs: Sequence[StrPath],
    out: StrPath,
    *,
    data: Sequence[StrPath] = (),
    published: Sequence[str] = (),
    split: Literal["dev", "test"] | None = None,
    tagger: StrPath | None = None,
    title: str | None = None,
    threads: int = 0,
) -> Path:
    """Write the report into the folder `out`, and return its page. The arguments are the command's options."""
    from relix.report import page  # here, so that --help needs no matplotlib

    overlays = [curves.read(argument) for argument in published]
    folder.check(Path(out), ["index.html"])
    finder = None if tagger is None else Path(tagger)
    report = analysis.analyse([Path(run) for run in runs], [Path(path) for path in data], split, finder, threads)
    folder.write(Path(out), page.files(report, overlays, title))
    return Path(out) / "index.html"


def main(argv: Sequence[str]) -> None:
    options = parser("report", "Write a page of tables and plots about finished runs.", EXAMPLES)
    add = options.add_argument
    add("runs", nargs="+", metavar="RUN", help="a run or an ensemble; later ones are compared with the first")
    add("--out", required=True, metavar="DIR", help="the folder to write")
    add("--curve", action="append", default=[], metavar="[NAME=]FILE", help="a published precision-recall curve")
    add("--data", action="append", default=[], metavar="DATA", help="where a run's DATA is, if it has moved")
    add("--split", choices=["dev", "test"], help="the split to analyse (default: test if there is one)")
    add("--tagger", metavar="MODEL", help="score from the text alone, with the mentions that this tagger finds")
    add("--title", metavar="TEXT", help="the page's heading")
    add("--threads", type=int, default=0, metavar="N", help="0 for all cores")
    a = options.parse_intermixed_args(argv)
    choices = {name: getattr(a, name) for name in ("data", "split", "tagger", "title", "threads")}
    print(write(a.runs, a.out, published=a.curve, **choices))
