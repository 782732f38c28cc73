"""Answers are dicts in a list. In a notebook they show as their sentences, with the entities and relations marked."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

MOST_SHOWN = 20
ROLES = {"h": "head", "t": "tail"}
COLOURS = {"h": "#cfe3ff", "t": "#ffe2bd", "entity": "#e4e4e4"}
SENTENCE_KEYS = ("text", "sentence", "token", "tokens")

Sentence = str | Sequence[str]
Mark = tuple[int, int, str]  # start, end, and a key of COLOURS


class Answer(dict[str, Any]):
    """One line of the command's output."""

    __slots__ = ("_records",)
    _records: Sequence[Any]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain dict, without the call's records."""
        return dict, (dict(self),)

    def _repr_html_(self) -> str:
        # The classes keep Jupyter from reading the text between two dollar signs as LaTeX.
        return f'<div class="tex2jax_ignore mathjax_ignore" style="margin:.6em 0;line-height:1.7">{_html(self)}</div>'


class Answers(list[dict[str, Any]]):
    """The lines of the command's output."""

    @classmethod
    def parse(cls, lines: str, records: Sequence[Any] = ()) -> "Answers":
        """`records` are where the sentences are found, if the lines are shown and do not hold their own."""
        from relix import _lines  # here, so that the commands need no orjson

        with _lines.without_collection():
            answers = list(map(Answer, _lines.decode(lines)))
            for answer in answers:
                answer._records = records
            return cls(answers)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each. `h` and `t` become `head`, `head_start`, `head_end`, and so on."""
        import pandas

        return pandas.DataFrame([_flat(answer) for answer in self])

    def _repr_html_(self) -> str:
        shown = [answer if isinstance(answer, Answer) else Answer(answer) for answer in self[:MOST_SHOWN]]
        rest = f"<p>and {len(self) - MOST_SHOWN} more</p>" if len(self) > MOST_SHOWN else ""
        return "".join(answer._repr_html_() for answer in shown) + rest or "<p>No answers</p>"


def _flat(answer: Mapping[str, Any]) -> dict[str, Any]:
    row = {}
    for key, value in answer.items():
        if key not in ROLES:
            row[key] = value
            continue
        for part, content in value.items():
            if part == "pos":
                row[f"{ROLES[key]}_start"], row[f"{ROLES[key]}_end"] = content
            else:
                row[ROLES[key] if part == "name" else f"{ROLES[key]}_{part}"] = content
    return row


def _sentence_of(record: Any) -> Sentence:
    if not isinstance(record, Mapping):
        return record if isinstance(record, str) else ""
    return next((record[key] for key in SENTENCE_KEYS if record.get(key) is not None), "")


def _find_sentence(answer: Answer) -> Sentence:
    """The answer's own sentence, or else that of its record. Of records that share an id, none is guessed."""
    from relix._lines import record_id

    if sentence := _sentence_of(answer):
        return sentence
    wanted = answer.get("evidence", answer.get("id"))
    records = enumerate(getattr(answer, "_records", ()), 1)
    found = [record for number, record in records if record_id(record, number) == wanted]
    return _sentence_of(found[0]) if len(found) == 1 else ""


def _text(sentence: Sentence, start: int, end: int | None) -> str:
    part = sentence[start:end]
    return part if isinstance(part, str) else "".join(f"{token} " for token in part)


def _tag(text: Any, colour: str) -> str:
    return f'<mark style="background:{COLOURS[colour]};color:#000;border-radius:3px">{escape(str(text))}</mark>'


def _marked(sentence: Sentence, marks: Iterable[Mark]) -> str:
    parts, at = [], 0
    for start, end, colour in sorted(marks):
        if start >= at:
            parts += [escape(_text(sentence, at, start)), _tag(_text(sentence, start, end), colour)]
            at = end
    return f"<div>{''.join(parts)}{escape(_text(sentence, at, None))}</div>"


def _triple(head: Any, line: Mapping[str, Any], tail: Any) -> str:
    score = f" <small>{line['score']:.2f}</small>" if "score" in line else ""
    return f"<div>{_tag(head, 'h')} → <b>{escape(str(line.get('relation')))}</b> → {_tag(tail, 't')}{score}</div>"


def _pair(line: Mapping[str, Any]) -> str:
    return _triple(line["h"].get("name"), line, line["t"].get("name"))


def _html(answer: Answer) -> str:
    if "error" in answer:
        return f"<i>{escape(answer['error'])}</i>"
    if "head" in answer:  # a fact
        quotes = (_marked(e["text"], [(e[r][0], e[r][1], r) for r in ROLES]) for e in answer.get("evidence", ()))
        return _triple(answer["head"], answer, answer["tail"]) + f"<blockquote>{''.join(quotes)}</blockquote>"
    if "entities" in answer:
        spans = [(e["start"], e["end"], "entity", e["name"]) for e in answer["entities"]]
    else:
        spans = [(answer[r]["pos"][0], answer[r]["pos"][1], r, answer[r].get("name")) for r in ROLES]
    sentence = _find_sentence(answer)
    # Offsets do not count a record's own markup, such as <e1>, so a span is marked only where it holds its name.
    marks = [(a, b, colour) for a, b, colour, name in spans if _text(sentence, a, b).split() == str(name).split()]
    return _marked(sentence, marks) + "".join(map(_pair, answer.get("pairs", ()) if "entities" in answer else [answer]))
