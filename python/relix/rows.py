"""`python -m relix rows FILE NAME`: a workbook's rows as CSV, or a Parquet file's as JSON Lines.

The relix program runs this on such a file, which its user knows as NAME, and reads the output.
"""

import csv
import datetime
import json
import math
import sys
import warnings
from typing import Any, BinaryIO

from relix.errors import InputError


def _cell_text(value: object) -> str:
    """A cell as the spreadsheet shows it."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def _write_workbook(file: BinaryIO, name: str) -> None:
    import openpyxl

    warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state a wrong size
    filled = [s for s in sheets if any(cell is not None for row in s.iter_rows(values_only=True) for cell in row)]
    if len(filled) > 1:
        print(f"{name}: only '{filled[0].title}' is read, the first of its {len(filled)} sheets", file=sys.stderr)
    writer, width = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL), 0
    for row in filled[0].iter_rows(values_only=True) if filled else ():
        width = max(width, len(row))
        writer.writerow([*map(_cell_text, row), *[""] * (width - len(row))])


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_parquet(file: BinaryIO) -> None:
    import pyarrow.parquet

    for batch in pyarrow.parquet.ParquetFile(file).iter_batches(4096):
        for record in batch.to_pylist():
            print(json.dumps(_finite(record), ensure_ascii=False, default=str))


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        raise InputError("usage: python -m relix rows FILE NAME")
    path, name = arguments
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    with open(path, "rb") as file:
        is_parquet = file.read(4) == b"PAR1"
        file.seek(0)
        kind, library = ("a Parquet file", "pyarrow") if is_parquet else ("a workbook", "openpyxl")
        try:
            _write_parquet(file) if is_parquet else _write_workbook(file, name)
        except ModuleNotFoundError as error:
            advice = f"run: {sys.executable} -m pip install {library}, or save the file as CSV"
            raise InputError(f"{name} is {kind}, and reading it needs {library}; {advice}") from error
        except Exception as error:  # each library has many ways to say that a file is damaged
            raise InputError(f"cannot read {name} as {kind}: {error}") from error
