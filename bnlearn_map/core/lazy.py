"""A value that is computed on first use."""

from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Lazy(Generic[Value]):
    """Call it for the value. The factory, which may hold training rows, is then released."""

    def __init__(self, factory: Callable[[], Value]) -> None:
        self._factory: Callable[[], Value] | None = factory

    @classmethod
    def from_value(cls, value: Value) -> "Lazy[Value]":
        lazy = cls(lambda: value)
        lazy()
        return lazy

    def __call__(self) -> Value:
        factory = self._factory
        if factory is not None:
            self._value = factory()
            self._factory = None
        return self._value

    def __getstate__(self) -> dict[str, object]:
        return {"_value": self(), "_factory": None}
