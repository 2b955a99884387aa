"""How kernels are compiled and cached.

Kernels never allocate: they fill arrays that Python hands them. That lets numba leave out
reference counting, which otherwise dominates both compile time and the cost of a call.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from bnlearn_map.core.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
PRECOMPILED_DIRECTORY = Path(__file__).with_name("precompiled")
"""Kernels that the build compiled. They serve the same numba version and processor only."""
_PACKAGE_IMPORT = re.compile(r"^from bnlearn_map([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def find_imported_sources(source_text: str) -> list[Path]:
    """The package's modules that `source_text` imports, or imports names from."""
    paths = []
    for module, names in _PACKAGE_IMPORT.findall(source_text):
        path = _PACKAGE_DIRECTORY.joinpath(*module.split("."))
        if path.is_dir():
            paths += [path / f"{name}.py" for name in re.findall(r"\w+", names)]
        else:
            paths.append(path.with_suffix(".py"))
    return [path for path in paths if path.exists()]


@cache
def compute_fingerprint(source: Path) -> bytes:
    """A hash of a module and of all that it imports from this package."""
    text = source.read_text("utf-8")
    imported = b"".join(map(compute_fingerprint, find_imported_sources(text)))
    return hashlib.sha256(text.encode() + imported).digest()


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, but it notices edits to callees and never fails a run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = compute_fingerprint(Path(function.__code__.co_filename))
        # numba writes the index first. If the code fails to follow, no old code must be found.
        name = f"{self._impl.filename_base}-{stamp.hex()[:12]}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, stamp)
        self._precompiled = IndexDataCacheFile(str(PRECOMPILED_DIRECTORY), name, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # a damaged file counts as a miss
            key = self._index_key(signature, context.codegen())
            if (data := self._precompiled.load(key)) is not None:
                return self._impl.rebuild(context, data)
        with suppress(Exception):  # a damaged file can raise anything; compiling replaces it
            # The public method first loads numba's whole compiler, a third of a second for nothing.
            return self._load_overload(signature, context)
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk only costs the next run its compile time
            super().save_overload(signature, compiled)


def _widen_type(kind: Any) -> Any:
    kind = numba.types.unliteral(kind)
    small = isinstance(kind, numba.types.Integer) and kind.bitwidth < 64
    return numba.types.int64 if small else kind


def _create_dispatcher(function: Function, **options: object) -> Any:
    if numba.config.DISABLE_JIT:
        raise InputError("NUMBA_DISABLE_JIT is set, but the kernels only run compiled. Unset it.")
    dispatcher = numba.njit(
        function, _nrt=False, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    # Left alone, numba compiles a callee anew for each constant and each width of integer.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template([*map(_widen_type, kinds)], named)
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = _create_dispatcher(function, nogil=True)
    with suppress(RuntimeError):  # numba found no writable directory
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, _create_dispatcher(function, no_cpython_wrapper=True))


def vectorized(function: Function) -> Function:
    """A `subroutine` whose sums may be reordered, so that they run in vector registers."""
    flags = {"reassoc", "contract", "nsz"}
    return cast(Function, _create_dispatcher(function, no_cpython_wrapper=True, fastmath=flags))


def inline(function: Function) -> Function:
    """A `subroutine` so small or so hot that it is merged into its callers."""
    return cast(Function, _create_dispatcher(function, no_cpython_wrapper=True, forceinline=True))


def inline_ir(function: Function) -> Function:
    """A part of its only caller. It is compiled there, which spares optimising it twice."""
    return cast(Function, _create_dispatcher(function, no_cpython_wrapper=True, inline="always"))


def get_python_function(function: Function) -> Function:
    return cast(Function, function.py_func)  # type: ignore[attr-defined]


def get_address(function: Any, *arguments: object) -> int:
    """Where the machine code of a `kernel` is, for arguments like these."""
    if not function.overloads:
        function.compile(tuple(map(numba.typeof, arguments)))
    return _find_compiled_address(function)


@cache
def _find_compiled_address(function: Any) -> int:
    (compiled,) = function.overloads.values()
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
