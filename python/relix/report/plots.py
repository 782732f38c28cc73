"""The plots that set all runs side by side."""

from matplotlib.artist import Artist
from matplotlib.ticker import MaxNLocator

from relix.report.analysis import Json, Report
from relix.report.canvas import COLOURS, DASHES, FAINT, Plot, legend, new_axes, pen, short
from relix.report.curves import Curve
from relix.report.table import Table

HALF = (4.6, 3.0)  # inches, for two plots side by side
MOST_POINTS = 500
FEW = 10  # gold relations in a bin
TRAITS = {
    "length": "Sentence length (tokens)",
    "distance": "Distance between the entities (tokens)",
    "entities": "Entities in the sentence",
    "between": "Entities between the pair",
    "sentences": "Sentences in the bag",
}


def _thinned(points: list[Json]) -> list[Json]:
    return points[: -1 : len(points) // MOST_POINTS + 1] + points[-1:]


def _learning(report: Report, key: str, title: str) -> Plot | None:
    """A line for each seed. The loss is each epoch's mean, or single steps' before two epochs are done."""
    axes, rows = new_axes(*HALF), []
    entries: dict[str, Artist] = {}
    for run in report.runs:
        for member in run.members:
            lines = [line for line in member.log if line["event"] == "epoch"]
            if key == "loss" and len(lines) < 2:
                lines = [line for line in member.log if line["event"] == "step"] or lines
            points = [line | (line.get("dev") or {}) | {"run": member.name} for line in lines]
            points = [point for point in points if point.get(key) is not None]
            rows += points
            if not points:
                continue
            shown = _thinned(points)
            style: Json = pen(run.number) | {"marker": "o" if len(shown) < 40 else "", "markersize": 2.5}
            style |= {"linewidth": 1.0, "alpha": 0.8} if run.is_ensemble else {}
            entries[run.name] = axes.plot([p["step"] for p in shown], [p[key] for p in shown], **style)[0]
            for kept in (p for p in points if key != "loss" and p["step"] == member.result["model_step"]):
                axes.plot(kept["step"], kept[key], "o", markersize=8, fillstyle="none", color=style["color"])
    if not rows:
        return None
    axes.set(xlabel="Step", ylabel=title, xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    legend(
        axes, [(line, name) for name, line in entries.items()], loc="upper right" if key == "loss" else "lower right"
    )
    name = "learning-loss" if key == "loss" else "learning-dev"
    return Plot.of(axes, Table.plain(name, f"run epoch step seconds {key}", rows))


def learning(report: Report) -> list[Plot]:
    key, name = ("average_precision", "AP") if report.bags else ("f1", "F1")
    # Training knows nothing of a report's --tagger.
    given = [run.numbers["dev_entities_given"] for run in report.runs]
    entities = "given" if all(given) else "given or found" if any(given) else "found"
    both = (_learning(report, "loss", "Training loss"), _learning(report, key, f"Dev {name} (entities {entities})"))
    return [plot for plot in both if plot]


def phases(report: Report) -> Plot:
    members = [member for run in report.runs for member in run.members]
    names = list(members[0].result["phases"])
    axes = new_axes(2 * HALF[0], 0.95 + 0.26 * len(members))
    entries: list[tuple[Artist, str]] = []
    left = [0.0] * len(members)
    for index, phase in enumerate(names):
        seconds = [member.result["phases"].get(phase, 0) for member in members]
        bars = axes.barh(range(len(members)), seconds, 0.66, left=left, color=COLOURS[(index - 1) % len(COLOURS)])
        entries.append((bars[0], phase))
        left = [before + now for before, now in zip(left, seconds)]
    axes.set_yticks(range(len(members)), [short(member.name) for member in members])
    axes.set(xlabel="Seconds on the first rank", ylim=(len(members) - 0.5, -0.5), xlim=(0, max(left) * 1.02))
    axes.grid(axis="y", visible=False)
    legend(axes, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=len(names), handlelength=1, columnspacing=1.4)
    rows = [{"run": member.name, **member.result["phases"]} for member in members]
    return Plot.of(axes, Table.plain("phases", " ".join(["run", *names]), rows))


def precision_recall(report: Report, published: list[Curve]) -> Plot:
    axes, rows = new_axes(7.2, 4.0), []
    entries: list[tuple[Artist, str]] = []
    curves = [(run.name, run.numbers["curve"], pen(run.number)) for run in report.runs]
    for index, curve in enumerate(published):
        points = [{"precision": precision, "recall": recall} for precision, recall in curve.points]
        style: Json = {
            "color": ["#555555", "#999999"][index // 3 % 2],
            "linestyle": DASHES[1 + index % 3],
            "linewidth": 1.2,
        }
        curves.append((curve.name, points, style))
    for name, points, style in curves:
        shown = _thinned(points)
        entries.append((axes.plot([p["recall"] for p in shown], [p["precision"] for p in shown], **style)[0], name))
        rows += [{"curve": name, **point} for point in points]
    axes.set(xlabel=f"Recall (entities {report.entities})", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    legend(axes, entries, loc="upper left", bbox_to_anchor=(1.01, 1))
    return Plot.of(axes, Table.plain("precision-recall", "curve precision recall score rank", rows))


def _bin_name(row: Json) -> str:
    if "to" not in row:
        return f"{row['from']}+"
    return str(row["from"]) if row["to"] == row["from"] else f"{row['from']}\N{EN DASH}{row['to']}"


def robustness(report: Report, trait: str) -> Plot:
    """Micro F1 by bin, over bars that show how much of the test set each bin holds."""
    binned = {run.number: run.numbers["robustness"][trait] for run in report.runs}
    names = {row["from"]: _bin_name(row) for rows in binned.values() for row in rows}
    places = {start: place for place, start in enumerate(sorted(names))}
    sizes = new_axes(*HALF)
    sizes.bar([places[row["from"]] for row in binned[1]], [row["count"] for row in binned[1]], 0.7, color=FAINT)
    sizes.set_xticks(list(places.values()), [names[start] for start in places])
    if len(places) * max(map(len, names.values())) > 36:
        sizes.tick_params(axis="x", labelrotation=40, labelsize=8, pad=1)
    margin = max(0.7, (4 - len(places)) / 2 + 0.5)
    sizes.set(xlabel=TRAITS[trait], xlim=(-margin, len(places) - 1 + margin))
    sizes.grid(visible=False)
    axes = sizes.twinx()
    entries: list[tuple[Artist, str]] = []
    for run in report.runs:
        scored = [row for row in binned[run.number] if row["gold"]]
        line = axes.plot(
            [places[row["from"]] for row in scored], [row["f1"] for row in scored], marker="o", **pen(run.number)
        )
        entries.append((line[0], run.name))
        few = [row for row in scored if row["gold"] < FEW]
        axes.plot([places[row["from"]] for row in few], [row["f1"] for row in few], "o", color="white", markersize=2)
    axes.set(ylabel=f"Micro F1 (entities {report.entities})", ylim=(0, 1.03))
    axes.yaxis.set(ticks_position="left", label_position="left")
    sizes.yaxis.set(ticks_position="right", label_position="right", major_locator=MaxNLocator(4, integer=True))
    sizes.set_ylabel(f"{report.unit.capitalize()} (bars)", color="#6b7686")
    sizes.tick_params(axis="y", labelcolor="#6b7686", length=0)
    legend(axes, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, columnspacing=1.2)
    rows = [{"run": run.name, **row} for run in report.runs for row in binned[run.number]]
    return Plot.of(axes, Table.plain(f"robustness-{trait}", "run from to count gold predicted correct f1", rows))
