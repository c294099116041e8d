"""Formatting of names, options and values for result files, tables and figures."""

import re
from collections.abc import Mapping
from typing import Any

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def replace_control_characters(text: object) -> str:
    """Return `text` with a space for each control character, which a terminal would interpret and XML forbids."""
    return _CONTROL_CHARACTER.sub(" ", str(text))


def format_label(config: Mapping[str, Any]) -> str:
    """Format a component's `config`, which holds "name" and any options, as in `student(dof=3)`."""
    options = [f"{option}={format_value(value)}" for option, value in config.items() if option != "name"]
    return f"{config['name']}({', '.join(options)})" if options else config["name"]


def format_method_name(network: str, procedure: str) -> str:
    """Join the labels of a `network` and a `procedure`, as in `partial + BH`."""
    return f"{network} + {procedure}"


def format_value(value: Any) -> str:
    """Format `value` as in a study file: a Boolean in lowercase, and a float to 12 significant digits."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def format_rounded(value: Any) -> str:
    """Format `value` for display: a float to 4 significant digits, and anything else with `str`."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or regular plural of `noun`, as in `1 row` and `1,200 rows`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
