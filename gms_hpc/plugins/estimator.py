"""An estimator with scikit-learn's interface, used as a plug-in function."""

import copy
import inspect
from annotationlib import Format
from typing import Any

from gms_hpc.core.arrays import Floats
from gms_hpc.errors import PluginError


def is_estimator(value: Any) -> bool:
    """Return whether `value`, a class or an instance, has a method `fit`."""
    return callable(getattr(value, "fit", None))


def format_estimator_name(estimator: Any) -> str:
    """Return the `repr` of `estimator` if it lists parameters, as scikit-learn's does, and otherwise the class name.

    The parameters distinguish two instances, whereas Python's default `repr` has only a memory address.
    """
    class_name = type(estimator).__name__
    representation = " ".join(repr(estimator).split())
    return representation.removesuffix("()") if representation.startswith(f"{class_name}(") else class_name


def get_estimator_parameters(estimator: Any) -> list[str] | None:
    """Return the names of the constructor parameters of `estimator`, or None if it accepts any keyword."""
    estimator_class = estimator if isinstance(estimator, type) else type(estimator)
    parameters = inspect.signature(estimator_class, annotation_format=Format.FORWARDREF).parameters
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    return list(parameters)


def fit_estimator(estimator: Any, sample: Floats, /, **options: Any) -> dict[str, Any]:
    """Fit `estimator`, with `options`, to `sample` (observation, variable), and return `{"precision": ...}`.

    Each call fits a new instance, so that no fit starts from the state of another.
    """
    if isinstance(estimator, type):
        instance = estimator(**options)
    else:
        instance = copy.deepcopy(estimator)
        vars(instance).update(options)
    instance.fit(sample)
    if not hasattr(instance, "precision_"):
        raise PluginError(
            f"{format_estimator_name(instance)} has no precision_ after fit. Wrap it in a function that returns edges."
        )
    return {"precision": instance.precision_}
