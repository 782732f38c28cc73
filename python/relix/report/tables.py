"""The tables that the page shows."""

import json
import statistics
from typing import Any

from relix.report.analysis import Json, Report, Run
from relix.report.table import Column, Table

SPAN_SCORES = {"precision": "Precision", "recall": "Recall", "f1": "Micro F1", "macro_f1": "Macro F1"}
SENTENCE_SCORES = SPAN_SCORES | {"accuracy": "Accuracy"}
PARTS = {"untyped": "Untyped F1", "entities": "Entity F1"}
STRICT_SCORES = SPAN_SCORES | {"f1": "Strict F1"} | {f"{part}_f1": title for part, title in PARTS.items()}
BAG_SCORES = {"auc": "AUC", "average_precision": "AP", "f1": "F1", "max_f1": "Best F1"} | {
    f"precision_at_{rank}": f"P@{rank}" for rank in (100, 200, 300)
}
RUN, ENTITIES = Column("run", "Run"), Column("entities", "Entities")


def score_form(report: Report) -> str:
    """As papers print them: F1 in percent, and areas under curves as fractions."""
    return ".3f" if report.bags else ".1%"


def _result_rows(run: Run) -> list[tuple[str, str, Json]]:
    """Each row's name, style and scores by split."""
    result = run.numbers["result"]
    if not run.is_ensemble:
        return [(f"seed {result['seed']}", "major", result)]
    return [
        *((f"seed {member['seed']}", "minor", member) for member in result["members"]),
        ("mean", "", result["mean"]),
        ("deviation", "", result["deviation"]),
        (f"median (seed {result['median']['seed']})", "", result["median"]),
        ("ensemble", "major", result["ensemble"]),
    ]


def _part_scores(run: Run, name: str, scores: Json, split: str) -> Json:
    """The F1 without types and that of the entities, which a result's mean and deviation leave out."""
    if name not in ("mean", "deviation"):
        return {f"{part}_f1": scores[part]["f1"] for part in PARTS}
    moment = statistics.mean if name == "mean" else statistics.stdev
    values = {part: [member.result[split][part]["f1"] for member in run.members] for part in PARTS}
    return {f"{part}_f1": moment(f1) for part, f1 in values.items() if len(f1) > 1 and None not in f1}


def results(report: Report) -> Table:
    rows = []
    for run in report.runs:
        for index, (name, style, splits) in enumerate(_result_rows(run)):
            scores = splits[report.split]
            ranks = {f"precision_at_{rank}": value for rank, value in (scores.get("precision_at") or {}).items()}
            own = {"run": run.name, "model": name, "dev": (splits["dev"] or {}).get(report.headline[0])}
            own |= _part_scores(run, name, scores, report.split) if report.end_to_end else {}
            own["entities"] = report.entities
            rows.append(scores | ranks | own | {"style": style if index else f"first {style}"})
    scored = BAG_SCORES if report.bags else SPAN_SCORES if report.spans else SENTENCE_SCORES
    scored = STRICT_SCORES if report.end_to_end else scored
    if report.split == "test" and any(row["dev"] is not None for row in rows):
        scored = {"dev": "Dev AP" if report.bags else "Dev F1"} | scored
    columns = [Column(key, title, score_form(report)) for key, title in scored.items()]
    return Table("results", [RUN, Column("model", "Model"), ENTITIES, *columns], rows)


def comparison(report: Report) -> Table:
    form = score_form(report)
    rows = []
    for run in report.runs:
        own, difference = run.numbers["headline"], run.numbers.get("difference", {})
        apart = {"difference_low": difference.get("low"), "difference_high": difference.get("high")}
        rows.append({"run": run.name, **own, "difference": difference.get("score"), **apart, "p": difference.get("p")})
    columns = [
        Column("score", "AP" if report.bags else "Micro F1", form),
        Column("low", "2.5%", form),
        Column("high", "97.5%", form),
        Column("difference", "Difference", "+" + form),
        Column("difference_low", "2.5%", "+" + form),
        Column("difference_high", "97.5%", "+" + form),
        Column("p", "p", ".3f"),
    ]
    return Table("bootstrap", [RUN, ENTITIES, *columns], [row | {"entities": report.entities} for row in rows])


def relations(report: Report, run: Run) -> Table:
    found = run.numbers["precision_by_relation"] if report.bags else run.scores[report.split]["by_relation"]
    rows = sorted(({"relation": name, **row} for name, row in found.items()), key=lambda r: (-r["gold"], r["relation"]))
    first = Column("relation", "Type" if report.spans else f"Relation (entities {report.entities})")
    columns = [first, Column("gold", "Facts" if report.bags else "Gold", ",d")]
    if report.bags:
        columns.append(Column("average_precision", "AP", score_form(report)))
    else:
        columns.append(Column("predicted", "Predicted", ",d"))
        columns += [Column(key, key.capitalize(), score_form(report)) for key in ("precision", "recall", "f1")]
    return Table(f"relations-{run.number}", columns, rows)


def mistakes(report: Report) -> Table:
    """Each false and each missed relation, by whether its two entities were right."""
    kinds = {
        "false_entity": ("False: wrong entity", ["wrong_entity"]),
        "false_relation": ("False: right entities", ["confused", "spurious"]),
        "missed_entity": ("Missed: entity not found", ["missed_entity"]),
        "missed_relation": ("Missed: entities found", ["missed"]),
    }
    rows = [
        {"run": run.name}
        | {key: sum(run.numbers["errors"][kind]["count"] for kind in own) for key, (_, own) in kinds.items()}
        for run in report.runs
    ]
    return Table("mistakes", [RUN, *(Column(key, title, ",d") for key, (title, _) in kinds.items())], rows)


def training(report: Report) -> Table:
    rows = [
        member.result
        | {"run": member.name, "preset": run.config.get("preset"), "weights": run.numbers["model"]["weights"]}
        for run in report.runs
        for member in run.members
    ]
    counts = {"weights": "Weights", "steps": "Steps", "model_step": "Kept step", "ranks": "Ranks", "threads": "Threads"}
    columns = [
        RUN,
        Column("preset", "Preset"),
        *(Column(key, title, ",d") for key, title in counts.items()),
        Column("seconds", "Seconds", ",.1f"),
        Column("sentences_per_second", "Sentences/s", ",.0f"),
    ]
    return Table("training", columns, rows)


def options(report: Report) -> Table:
    """Every option of every run; those on which the runs differ come first."""

    def shown(value: Any) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    rows = []
    for key in dict.fromkeys(key for run in report.runs for key in run.config):
        values = {f"run_{run.number}": shown(run.config.get(key)) for run in report.runs}
        rows.append({"option": key, "style": "major" if len(set(values.values())) > 1 else "", **values})
    columns = [Column("option", "Option"), *(Column(f"run_{run.number}", run.name) for run in report.runs)]
    return Table("options", columns, sorted(rows, key=lambda row: not row["style"]))
