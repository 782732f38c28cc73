"""The plots of one run that are grids of shaded cells."""

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from relix.report import cases
from relix.report.analysis import Json, Run
from relix.report.canvas import FAINT, INK, Plot, new_axes, short
from relix.report.table import Table

MOST_LABELS, MOST_TOKENS = 20, 40

Cell = tuple[int, int, float, str]  # column, row, shade from 0 to 1, and text


def _paint(axes: Axes, cells: list[Cell], columns: list[str], rows: list[str], palette: str, slant: int) -> None:
    """Cells are shapes and not an image, so that they stay sharp in print."""
    squares = [[(x - 0.5, y - 0.5), (x + 0.5, y - 0.5), (x + 0.5, y + 0.5), (x - 0.5, y + 0.5)] for x, y, _, _ in cells]
    shades = [colormaps[palette](0.02 + 0.8 * shade) for _, _, shade, _ in cells]
    axes.add_collection(PolyCollection(squares, facecolors=shades, edgecolors="white", linewidths=0.8))
    for x, y, shade, text in cells:
        if text:
            colour = "white" if shade > 0.65 else INK
            size = min(7.5, 30 / len(text))
            axes.text(x, y, text, ha="center", va="center", fontsize=size, color=colour, in_layout=False)
    axes.set_xticks(range(len(columns)), columns, rotation=slant, ha="right", va="center", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.tick_params(length=0, labelsize=8, pad=5)
    axes.spines[:].set_visible(False)
    axes.grid(visible=False)


def confusions(run: Run) -> Plot:
    """The commonest labels, each cell shaded by its share of the gold label's row."""
    counts: dict[str, dict[str, int]] = run.numbers["confusions"]
    totals = {gold: sum(row.values()) for gold, row in counts.items()}
    order = sorted(counts, key=lambda gold: (-totals[gold], gold))
    golds = order[:MOST_LABELS]
    given = golds + sorted({name for gold in golds for name in counts[gold]} - counts.keys())[:4]
    cells = [
        (x, y, counts[gold][name] / totals[gold], str(counts[gold][name]))
        for y, gold in enumerate(golds)
        for x, name in enumerate(given)
        if name in counts[gold]
    ]
    names = [short(name) for name in given]
    margin = 0.5 + 0.068 * max(map(len, names))
    axes = new_axes(margin + 0.4 + 0.36 * len(given), 0.75 * margin + 0.3 + 0.26 * len(golds))
    _paint(axes, cells, names, names[: len(golds)], "Blues", 45)
    axes.hlines([y + 0.5 for y in range(len(golds))], -0.5, len(given) - 0.5, FAINT, linewidth=0.5, zorder=0)
    axes.set(xlabel="Predicted", ylabel="Gold")
    rows = [{"gold": gold, "predicted": name, "count": n} for gold in order for name, n in sorted(counts[gold].items())]
    return Plot.of(axes, Table.plain(f"confusions-{run.number}", "gold predicted count", rows))


def _window(pairs: list[Json]) -> range:
    """The tokens to draw: all, or in a long sentence those from a little before the first entity."""
    size, first = len(pairs[0]["token"]), min(pair[role][0] for pair in pairs for role in "ht")
    start = max(0, min(first - 3, size - MOST_TOKENS))
    return range(start, min(size, start + MOST_TOKENS))


def attention(run: Run) -> Plot | None:
    """A grid for each sentence, with a row for each pair and a column for each token."""
    sentences: list[list[Json]] = [sentence["rows"] for sentence in run.numbers.get("attention", [])]
    if not sentences:
        return None
    heights = [len(pairs) for pairs in sentences]
    longest = min(16, max(len(token) for pairs in sentences for token in pairs[0]["token"]))
    figure = Figure(figsize=(9.2, 0.26 * sum(heights) + (0.3 + 0.045 * longest) * len(heights)))
    grids = figure.subplots(len(sentences), squeeze=False, height_ratios=heights)[:, 0]
    widest = max(len(_window(pairs)) for pairs in sentences)
    rows = []
    for axes, pairs in zip(grids, sentences):
        window, golds = _window(pairs), [cases.labels(pair["gold"], None) for pair in pairs]
        cells = [
            (x, y, pair["weights"][token] / max(pair["weights"]), cases.roles(pair, token))
            for y, pair in enumerate(pairs)
            for x, token in enumerate(window)
        ]
        tokens = [short(pairs[0]["token"][token], 16) for token in window]
        _paint(axes, cells, tokens, [short(gold, 32) for gold in golds], "Oranges", 40)
        axes.set_xlim(-0.5, widest - 0.5)
        rows += [
            {
                "id": pair["id"],
                "gold": gold,
                "position": at,
                "token": token,
                "entity": cases.roles(pair, at),
                "weight": weight,
            }
            for pair, gold in zip(pairs, golds)
            for at, (token, weight) in enumerate(zip(pair["token"], pair["weights"]))
        ]
    return Plot.of(grids[0], Table.plain(f"attention-{run.number}", "id gold position token entity weight", rows))
