"""The rows of other libraries' tables. None of those libraries is imported: a table is known by its methods."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from relix.errors import InputError

LABEL_COLUMNS = {"relation", "label"}


def _named(value: Any, feature: Any) -> Any:
    """A value of a Hugging Face data set, with names in place of class numbers. -1 means that it has no class."""
    if value is None:
        return None
    if hasattr(feature, "int2str"):
        return feature.int2str(value) if value >= 0 else None
    if isinstance(feature, Mapping):
        return {key: _named(part, feature.get(key)) for key, part in value.items()}
    if isinstance(value, list) and hasattr(feature, "feature"):
        return [_named(item, feature.feature) for item in value]
    return value


def _data_set_rows(data_set: Any) -> Iterator[Any]:
    features = data_set.features
    return (_named(row, features) for row in data_set.with_format(None))


def rows(records: Any) -> Iterable[Any]:
    """A dict for each row of a table from pandas, Polars, Arrow or Hugging Face. Other iterables pass as they are."""
    if isinstance(records, str | bytes | Mapping):
        raise TypeError(f"records must be a list of dicts or a table, not one {type(records).__name__}")
    kind, found = type(records), records
    if hasattr(kind, "itertuples"):
        if not records.columns.is_unique:
            raise InputError(f"the table has two columns named {records.columns[records.columns.duplicated()][0]!r}")
        found = records.convert_dtypes().to_dict("records")  # one missing offset has made all of them floats
    elif hasattr(kind, "iter_rows"):
        found = records.iter_rows(named=True)
    elif hasattr(kind, "to_pylist"):
        found = records.to_pylist()
    elif hasattr(kind, "with_format"):
        found = _data_set_rows(records)
    return found  # type: ignore[no-any-return]


def refuse_lost_labels(records: Any) -> None:
    """pandas reads the labels NA and None as missing. Leaving those rows out would lose every negative example."""
    for column in records.columns if hasattr(type(records), "itertuples") else []:
        if str(column).lower() in LABEL_COLUMNS and (missing := int(records[column].isna().to_numpy().sum())):
            raise InputError(
                f"{missing} rows have no {column!r}. pandas reads the labels NA and None as missing: give its reader "
                "keep_default_na=False, or drop the rows if they have no label"
            )
