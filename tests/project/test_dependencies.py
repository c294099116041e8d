"""What the package asks of Python and of its libraries."""

import tomllib

from packaging.requirements import Requirement
from packaging.version import Version
from pandas.compat._optional import VERSIONS
from support import ROOT, list_system_calls

# CPython has these only if it was built against a recent glibc and kernel, which conda-forge's was not.
OPTIONAL = ("memfd_create", "eventfd", "pidfd", "copy_file_range", "splice", "getrandom", "timerfd", "unshare", "setns")


def test_no_call_needs_a_recent_build_of_python():
    assert "os.pipe" in list_system_calls()
    assert not [name for name in list_system_calls() if name.partition(".")[2].startswith(OPTIONAL)]


def test_no_lower_bound_is_below_what_pandas_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [item for name, items in project["optional-dependencies"].items() if name != "dev" for item in items]
    requirements = [item for item in map(Requirement, project["dependencies"] + extras) if item.name in VERSIONS]
    assert {"openpyxl", "xlrd", "pyreadstat"} <= {item.name for item in requirements}
    for requirement in requirements:
        (bound,) = requirement.specifier
        assert Version(bound.version) >= Version(VERSIONS[requirement.name]), requirement
