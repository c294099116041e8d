"""Parsing the text of a cell as a number."""

import re
from functools import lru_cache

MISSING_TOKENS = {
    *("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "#N/A", "NULL", "null", "None", "<NA>", ".", "?", "-"),
    "#NULL!",  # Exported by SPSS.
    *("–", "—"),  # Printed in typeset tables.
    "\x1a",  # The end-of-file character of DOS programs.
}


def _compile_number_pattern(decimal: str) -> re.Pattern[str]:
    """Return the pattern of a formatted number whose decimal mark is `decimal`."""
    other_mark = "," if decimal == "." else "."
    thousands_separator = rf"[{other_mark}'’\s]"
    grouped_digits = rf"(?!0)\d{{1,3}}(?:{thousands_separator}\d{{3}})+"  # The comma of 0,123 separates no thousands.
    return re.compile(
        r"(?P<debit>\()?(?P<sign>[-+−]?)[$€£₽]?\s?"
        rf"(?P<integer>{grouped_digits}|\d*)"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?"
        r"\s?(?P<percent>%?)[$€£₽]?(?(debit)\))"
    )


_NUMBER_PATTERNS = {decimal: _compile_number_pattern(decimal) for decimal in ".,"}


@lru_cache(maxsize=2**14)  # Layout detection parses each cell of the first lines several times.
def parse_number(cell: str, decimal: str) -> float | None:
    """Parse `cell` as a spreadsheet formats numbers, such as "1 234,5", "−3", "(3)" or "12%".

    `decimal` is the decimal mark, "." or ",". Return None if `cell` is not a number.
    """
    match = _NUMBER_PATTERNS[decimal].fullmatch(cell)
    if not match or not (match["integer"] or match["fraction"]):
        return float(cell) if cell.lower() in ("inf", "+inf", "-inf") else None
    integer_digits = "".join(filter(str.isdecimal, match["integer"]))
    value = float(f"{integer_digits}.{match['fraction'] or ''}{match['exponent'] or ''}")
    if match["percent"]:
        value /= 100
    is_negative = match["debit"] or match["sign"] in ("-", "−")
    return -value if is_negative else value


def parse_standalone_number(cell: str) -> float | None:
    """Parse a `cell` whose decimal mark is unknown: a comma, if it has one, is the decimal mark."""
    return parse_number(cell, "," if "," in cell else ".")


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def is_number_or_missing(cell: str) -> bool:
    """Return whether `cell` is a number or one of `MISSING_TOKENS`."""
    return cell in MISSING_TOKENS or is_number(cell)


def is_quantity(cell: str) -> bool:
    """Return whether `cell` is a Boolean or a number, possibly with a unit or an operator, as in "12 kg" or "<0.5"."""
    return cell in ("True", "False") or is_number(re.sub(r"^\W+|[^\d_]+$", "", cell))
