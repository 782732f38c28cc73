"""A spaCy component that sets `doc._.relations`.

>>> nlp.add_pipe("relix", config={"model": "run"})
>>> for head, relation, tail, score in nlp("Ada lives in Bonn.")._.relations: ...
"""

from collections.abc import Iterable, Iterator
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans, minibatch

from relix.model import Model

# The Doc holds plain numbers and strings, so that it can be saved, and sent between processes.
STORED = "relix.relations"
SPANS = "relix"


def _span(doc: Doc, start: int, end: int, kind: str) -> Span:
    return doc.char_span(start, end, kind, alignment_mode="expand")


def _relations(doc: Doc) -> list[tuple[Span, str, Span, float]]:
    return [(_span(doc, *h), name, _span(doc, *t), score) for h, name, t, score in doc.user_data.get(STORED, ())]


Doc.set_extension("relations", getter=_relations, force=True)


class Relations:
    """Relates a Doc's entities within each sentence. A model that finds entities puts its own in doc.spans["relix"]."""

    def __init__(self, model: Model, types: dict[str, str] | None) -> None:
        self.model, self.types, self.finds_entities = model, types, model.info["finds_entities"]

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            sentences = [sentence for doc in batch for sentence in _sentences(doc) if self._is_asked(sentence)]
            records = [self._record(sentence) for sentence in sentences]
            for doc in batch:
                doc.user_data[STORED] = []
                if self.finds_entities:
                    doc.spans[SPANS] = []
            for answer in self.model.predict(records, level="sentence", per_record=True, scores=True):
                self._take(sentences[answer["id"] - 1], answer)
            for doc in batch:
                if self.finds_entities and not doc.ents:
                    doc.ents = filter_spans(doc.spans[SPANS])
                yield doc

    def _entities(self, sentence: Span) -> list[Span]:
        return [entity for entity in sentence.ents if self.types is None or entity.label_ in self.types]

    def _is_asked(self, sentence: Span) -> bool:
        return bool(sentence.text.strip()) if self.finds_entities else len(self._entities(sentence)) > 1

    def _record(self, sentence: Span) -> dict[str, Any]:
        if self.finds_entities:
            return {"text": sentence.text}
        at, types = sentence.start_char, self.types or {}
        entities = [
            {"name": e.text, "start": e.start_char - at, "end": e.end_char - at, "type": types.get(e.label_, e.label_)}
            for e in self._entities(sentence)
        ]
        return {"text": sentence.text, "entities": entities}

    def _take(self, sentence: Span, answer: dict[str, Any]) -> None:
        doc, at = sentence.doc, sentence.start_char
        if self.finds_entities:
            kinds = {(at + e["start"], at + e["end"]): e.get("type", "ENTITY") for e in answer["entities"]}
            doc.spans[SPANS].extend([_span(doc, *place, kind) for place, kind in kinds.items()])
        else:
            kinds = {(e.start_char, e.end_char): e.label_ for e in sentence.ents}
        for pair in answer.get("pairs", ()):
            places = [(at + pair[role]["pos"][0], at + pair[role]["pos"][1]) for role in "ht"]
            head, tail = ([*place, kinds.get(place, "")] for place in places)
            for side, first, second in (("", head, tail), ("inverse_", tail, head)):
                for name in pair.get(f"{side}relations", ()):
                    doc.user_data[STORED].append([first, name, second, pair[f"{side}scores"][name]])


def _sentences(doc: Doc) -> Iterable[Span]:
    return doc.sents if doc.has_annotation("SENT_START") else [doc[:]]


@Language.factory("relix", default_config={"tagger": None, "types": None, "options": {}}, assigns=["doc._.relations"])  # type: ignore[untyped-decorator]
def make(
    nlp: Language, name: str, model: str, tagger: str | None, types: dict[str, str] | None, options: dict[str, Any]
) -> Relations:
    """`types` maps spaCy's labels to the model's types, and leaves out other entities. `options` are relix.load's."""
    return Relations(Model(model, tagger=tagger, **options), types)
