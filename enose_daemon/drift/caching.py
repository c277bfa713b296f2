"""Keeping what was solved for a set of measured features: the next run usually lacks the same ones."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

# Enough for each moment of the fingerprint, and for runs that come as ratios alone.
KEPT_MASKS = 6

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_by_mask(function: Function) -> Function:
    """For a function of an object that never changes and of boolean masks. The values are kept on that object."""

    @wraps(function)
    def cached(owner: object, *masks: Any) -> Any:
        values = vars(owner).setdefault(f"{function.__name__} by mask", {})
        key = tuple(mask.tobytes() for mask in masks)
        if (value := values.get(key)) is None:
            if len(values) >= KEPT_MASKS:
                values.clear()
            value = values[key] = function(owner, *masks)
        return value

    return cast(Function, cached)
