"""numba's type for a SIMD vector, and what instructions need to serve it and scalars alike."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_cast, models, register_model

LANE_COUNT = 16


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        is_narrower = (other, self.dtype) == (LanesType(types.float32), types.float64)
        is_scalar = isinstance(other, types.Number | types.Boolean)
        return Conversion.safe if is_narrower or is_scalar else None


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: LanesType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANE_COUNT))


@lower_cast(types.Boolean, LanesType)  # type: ignore[untyped-decorator]
@lower_cast(types.Number, LanesType)  # type: ignore[untyped-decorator]
def _cast_scalar(context: Any, builder: Any, source: Any, target: LanesType, value: Any) -> Any:
    return broadcast_value(builder, context.cast(builder, value, source, target.dtype), LANE_COUNT)


@lower_cast(LanesType, LanesType)  # type: ignore[untyped-decorator]
def _cast_lanes(
    context: Any, builder: Any, source: LanesType, target: LanesType, value: Any
) -> Any:
    """The source holds floats."""
    name = {types.int32: "fptosi", types.float32: "fptrunc", types.float64: "fpext"}[target.dtype]
    return getattr(builder, name)(value, context.get_value_type(target))


def broadcast_value(builder: Any, value: Any, size: int) -> Any:
    empty, word = ir.VectorType(value.type, size)(ir.Undefined), ir.IntType(32)
    first = builder.insert_element(empty, value, word(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(word, size)(None))


def find_lanes_type(*kinds: Any) -> LanesType | None:
    """The widest among `kinds`."""
    found = [kind for kind in kinds if isinstance(kind, LanesType)]
    return max(found, key=lambda kind: kind.dtype == types.float64, default=None)


def match_shape(element: Any, value: Any) -> Any:
    """The LLVM type `element`, or a vector of it if `value` is a vector."""
    return ir.VectorType(element, LANE_COUNT) if isinstance(value.type, ir.VectorType) else element


def call_llvm(name: str, builder: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic whose arguments and result have one type."""
    kind = arguments[0].type
    is_vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
    shape = ir.FunctionType(kind, [kind] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)
