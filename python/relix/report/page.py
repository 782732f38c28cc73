"""Put the tables and plots together as the files of a report."""

from pathlib import Path

import jinja2

from relix import __version__
from relix.errors import InputError
from relix.report import cases, heat_maps, plots, tables
from relix.report.analysis import Report
from relix.report.canvas import Plot, drawing, pen
from relix.report.curves import Curve
from relix.report.table import Column, Table


class _Exhibits:
    """Keeps the files of each table and plot that passes through it on the way to the page."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def table(self, table: Table, latex: bool = False) -> Table:
        self.files[f"{table.name}.csv"] = table.csv()
        if latex:
            self.files[f"{table.name}.tex"] = table.latex()
        return table

    def plot(self, plot: Plot | None) -> Plot | None:
        if plot:
            name = self.table(plot.table).name
            self.files |= {f"{name}.svg": plot.svg.encode(), f"{name}.pdf": plot.pdf}
        return plot


def files(report: Report, published: list[Curve], title: str | None) -> dict[str, bytes]:
    """Each file's name and content, with the page last."""
    if published and report.spans:
        raise InputError("a tagger has no precision-recall curve to compare; leave out --curve")
    keep = _Exhibits()
    with drawing():
        parts = {
            "results": keep.table(tables.results(report), latex=True),
            "comparison": keep.table(tables.comparison(report), latex=True),
            "mistakes": keep.table(tables.mistakes(report), latex=True) if report.end_to_end else None,
            "training": keep.table(tables.training(report)),
            "options": keep.table(tables.options(report)),
            "learning": [keep.plot(plot) for plot in plots.learning(report)],
            "phases": keep.plot(plots.phases(report)),
            "curves": None if report.spans else keep.plot(plots.precision_recall(report, published)),
            "robustness": [
                keep.plot(plots.robustness(report, trait)) for trait in report.runs[0].numbers["robustness"]
            ],
            "each": {
                run.number: {
                    "relations": keep.table(tables.relations(report, run), latex=True),
                    "confusions": keep.plot(heat_maps.confusions(run)),
                    "attention": keep.plot(heat_maps.attention(run)),
                    "errors": keep.table(cases.errors(report, run)),
                }
                for run in report.runs
            },
        }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    form = tables.score_form(report)
    page = templates.get_template("page.html").render(
        parts,
        report=report,
        title=title or ", ".join(run.name for run in report.runs),
        data=Path(report.runs[0].numbers["data"]).name,
        published=published,
        any_attention=any("attention" in run.numbers for run in report.runs),
        version=__version__,
        colour=lambda run: pen(run.number)["color"],
        score=lambda value, sign="": Column("value", form=sign + form).show({"value": value}),
        most_labels=heat_maps.MOST_LABELS,
        few=plots.FEW,
    )
    return keep.files | {"index.html": page.encode(errors="replace")}
