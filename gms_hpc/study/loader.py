"""Loading a study from a file or a mapping."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from gms_hpc.errors import InputError, prefix_input_errors, use_option_style
from gms_hpc.study.schema import Study
from gms_hpc.study.yaml_dialect import parse_yaml

type StudySource = str | PathLike[str] | Mapping[str, Any]


def read_study(source: StudySource, settings: Iterable[str] = ()) -> Study:
    """Read and validate the study `source`, a YAML file or a mapping. Each `KEY=VALUE` in `settings` overrides a key.

    Relative paths in the study start from the file's directory, or for a mapping from the working directory.
    """
    overrides = dict(_parse_setting(setting) for setting in settings)
    if isinstance(source, Mapping):
        return Study.parse(source, Path.cwd(), overrides)
    path = Path(source).expanduser()
    try:
        with prefix_input_errors(f"{path}: "):
            config = parse_yaml(path.read_bytes())
            if not isinstance(config, dict):
                problem = "the file is empty" if config is None else "this is not a list of 'key: value' lines"
                raise InputError(f"{problem}. A study needs at least 'variables', 'density' and 'models'.")
            with use_option_style("study"):
                return Study.parse(config, path.absolute().parent, overrides)
    except OSError as error:
        raise InputError(f"cannot read the study {path}: {error.strerror}.") from None


def _parse_setting(setting: str) -> tuple[str, Any]:
    """Split `setting`, which is `KEY=VALUE`, into its key and its value, parsed as YAML."""
    key, separator, value = setting.partition("=")
    with prefix_input_errors(f"invalid setting '{setting}': "):
        if not separator:
            raise InputError("write KEY=VALUE, such as sample_size=100.")
        return key, parse_yaml(value, key.strip().lower())
