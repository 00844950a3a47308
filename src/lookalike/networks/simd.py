"""A type for kernels: a SIMD vector of 64 neighbouring float32 values, which stays in vector registers.

It takes `+`, `-`, `*`, `min` and `max`, with another vector or a number on the right. LLVM would not vectorise a
row's minimum or maximum by itself, and its loops are slow to enter for rows as short as a transformer's.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

SIMD_WIDTH = 64
_LINE = 64
"""Bytes in a line of the processor's caches."""

BYTE, WORD, FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()
_FLOATS = ir.VectorType(FLOAT, SIMD_WIDTH)
_ROUNDER = _FLOATS([1.5 * 2**23] * SIMD_WIDTH)
"""Adding it to a float32 leaves the nearest whole number in the low bits."""


class _VectorType(types.Type):
    pass


_vector = _VectorType("vec")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, as a register's load or store is slower across two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _LINE, np.uint8)
    start = -memory.ctypes.data % _LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def repeated(builder: ir.IRBuilder, value: ir.Value, count: int) -> ir.Value:
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, WORD(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(WORD, count)(None))


def _add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fadd(a, b, flags=["contract"])


def _subtract(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fsub(a, b, flags=["contract"])


def _multiply(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fmul(a, b, flags=["contract"])


def _lesser(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _define(operation: Callable[..., Any], write: Callable[..., ir.Value]) -> None:
    @type_callable(operation)
    def _type(_context: Any) -> Any:
        return lambda a, b: _vector if a == _vector else None

    @lower_builtin(operation, _VectorType, _VectorType)
    @lower_builtin(operation, _VectorType, types.Number)
    def _lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        (a, b), kind = arguments, signature.args[1]
        if kind != _vector:
            b = repeated(builder, context.cast(builder, b, kind, types.float32), SIMD_WIDTH)
        return write(builder, a, b)


_define(operator.add, _add)
_define(operator.sub, _subtract)
_define(operator.mul, _multiply)
_define(min, _lesser)
_define(max, _greater)


def _reduction(write: Callable[..., ir.Value]) -> Any:
    def lower(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        (values,) = arguments
        while half := values.type.count // 2:
            places = (ir.VectorType(WORD, half)(list(range(start, start + half))) for start in (0, half))
            values = write(builder, *(builder.shuffle_vector(values, values, each) for each in places))
        return builder.extract_element(values, WORD(0))

    return intrinsic(lambda _context, values: (types.float32(_vector), lower))


def _rounded(_context: Any, values: Any) -> Any:
    """The whole numbers that `store` would make of them."""

    def lower(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        return _subtract(builder, _add(builder, arguments[0], _ROUNDER), _ROUNDER)

    return _vector(_vector), lower


def _pointer(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), SIMD_WIDTH).as_pointer())


def _load(_context: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The vector of a float32 matrix that starts at that place."""
    return _vector(matrix, types.intp, types.intp), lambda *call: call[1].load(_pointer(*call), align=1)


def _store(_context: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    """Put a vector there. For a matrix of bytes its values are rounded, and must then fit."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        stored = arguments[3]
        if matrix.dtype != types.float32:
            stored = _add(builder, stored, _ROUNDER)
            stored = builder.trunc(
                builder.bitcast(stored, ir.VectorType(WORD, SIMD_WIDTH)), ir.VectorType(BYTE, SIMD_WIDTH)
            )
        builder.store(stored, _pointer(context, builder, signature, arguments), align=1)

    return types.void(matrix, types.intp, types.intp, _vector), lower


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
rounded: Any = intrinsic(_rounded)
total, lowest, highest = map(_reduction, (_add, _lesser, _greater))
