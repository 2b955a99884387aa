"""Bundles of arrays and numbers that kernels receive as one pointer.

numba passes a named tuple by value, seven words for each array, and copies it at every use. With
dozens of arrays that makes compiling take minutes. A `struct` is instead laid out once, as a row
of words, and a kernel loads only the fields that it reads.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array

Class = TypeVar("Class")
_WORD = ir.IntType(64)


@dataclass_transform(frozen_default=True)
def struct(cls: type[Class]) -> type[Class]:
    """Make a frozen dataclass of C-contiguous arrays, numbers and other structs."""
    for name, factory in (
        ("_numba_type_", _infer_type),
        ("_words", _pack_words),
        ("_address", get_struct_address),
    ):
        lazy = cached_property(factory)
        lazy.__set_name__(cls, name)
        setattr(cls, name, lazy)
    # A copy or a pickle must not keep the addresses of the original's arrays.
    cls.__reduce__ = lambda instance: (cls, tuple(_list_fields(instance)))  # type: ignore[method-assign, assignment]
    return dataclass(frozen=True, eq=False, repr=False)(cls)


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"{name}({', '.join(map(str, fields.values()))})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.name, ()


def _list_fields(instance: Any) -> list[Any]:
    return [getattr(instance, name) for name in instance.__dataclass_fields__]


def _infer_type(instance: Any) -> _StructType:
    kinds = [
        (value.dtype, value.ndim)
        if isinstance(value, np.ndarray)
        else getattr(value, "_numba_type_", None) or isinstance(value, float)
        for value in _list_fields(instance)
    ]
    return _build_type(instance.__class__, *kinds)


@cache
def _build_type(cls: Any, *kinds: Any) -> _StructType:
    def get_field_type(kind: Any) -> Any:
        if isinstance(kind, tuple):
            return types.Array(from_dtype(kind[0]), kind[1], "C")
        return {True: types.float64, False: types.int64}.get(kind, kind)

    fields = zip(cls.__dataclass_fields__, map(get_field_type, kinds), strict=True)
    return _StructType(cls.__name__, dict(fields))


def _pack_words(instance: Any) -> Any:
    """An array is its address and its shape; anything else is one word."""
    words = []
    for value in _list_fields(instance):
        if isinstance(value, np.ndarray):
            layout = value.__array_interface__
            if layout["strides"] is not None:
                raise TypeError(f"{type(instance).__name__} needs C-contiguous arrays")
            words += [layout["data"][0], *value.shape]
        elif isinstance(value, float):
            words.append(np.float64(value).view(np.int64))
        else:
            words.append(getattr(value, "_address", value))
    return np.array(words, np.int64)


def get_struct_address(instance: Any) -> Any:
    return instance._words.__array_interface__["data"][0]


@register_model(_StructType)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct_type: _StructType) -> None:
        super().__init__(manager, struct_type, _WORD.as_pointer())


@unbox(_StructType)  # type: ignore[untyped-decorator]
def _unbox_struct(_: _StructType, instance: Any, call: Any) -> Any:
    address = call.pyapi.object_getattr_string(instance, "_address")
    failed = call.builder.icmp_unsigned("==", address, address.type(None))
    pointer = call.builder.bitcast(call.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    call.pyapi.decref(address)
    return NativeValue(pointer, is_error=failed)


@infer_getattr
class _StructFields(AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct_type: _StructType, name: str) -> Any:
        return struct_type.fields.get(name)


@lower_getattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _load_field(context: Any, builder: Any, struct_type: _StructType, words: Any, name: str) -> Any:
    sizes = [1 + getattr(field, "ndim", 0) for field in struct_type.fields.values()]
    first, field = sum(sizes[: list(struct_type.fields).index(name)]), struct_type.fields[name]

    def load_word(offset: int, kind: Any) -> Any:
        address = builder.gep(words, [_WORD(first + offset)], inbounds=True)
        value = builder.load(builder.bitcast(address, kind.as_pointer()))
        # The words never change, so loops may keep them in registers.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if not isinstance(field, types.Array):
        return load_word(0, context.get_value_type(field))
    array, item = context.make_array(field)(context, builder), context.get_data_type(field.dtype)
    shape = [load_word(1 + axis, _WORD) for axis in range(field.ndim)]
    strides = [_WORD(context.get_abi_sizeof(item))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, load_word(0, item.as_pointer()), shape, strides, strides[-1], None)
    return array._getvalue()
