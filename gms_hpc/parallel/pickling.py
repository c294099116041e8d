"""Pickling users' functions and classes by value, for other ranks."""

import annotationlib
import io
from types import FunctionType
from typing import Any, TypeVar

import cloudpickle


def pickle_by_value(value: Any) -> bytes:
    """Pickle `value` like `cloudpickle.dumps`, but an annotation may name a TYPE_CHECKING-only import."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Falls back to annotations as strings, and to type parameters without bounds, where they cannot be evaluated."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, annotationlib.ForwardRef):  # It holds all the globals of its module.
            return annotationlib.ForwardRef, (value.__forward_arg__,)
        try:
            if isinstance(value, TypeVar):
                return self.dispatch_table[TypeVar](value)
            return super().reducer_override(value)
        except NameError:  # cloudpickle evaluates a function's annotations and a type parameter's bound.
            if isinstance(value, TypeVar):
                return TypeVar, (value.__name__,)
            return super().reducer_override(_copy_with_string_annotations(value))


def _copy_with_string_annotations(function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(copy, name, getattr(function, name))
    copy.__annotations__ = annotationlib.get_annotations(function, format=annotationlib.Format.STRING)
    return copy
