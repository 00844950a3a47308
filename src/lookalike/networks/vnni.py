"""Products of 8-bit matrices, with the x86 instruction that sums four of them at once (VNNI).

The left matrix is uint8 *levels*, with a *range* for each row: its values are `step * level + low`. The right
one is int8 levels in *panels* that are a vector wide; see `panels_of`.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from ..kernels import kernel
from .simd import BYTE, FLOAT, SIMD_WIDTH, WORD, aligned, repeated

ROWS = 6
"""The rows in a tile of the product. A tile is a vector wide, so its sums fill 24 of the 32 registers of AVX-512."""
GROUP = 4
"""Levels in a 32-bit word."""
SCALES, SUMS, BIASES = -3, -2, -1
"""A panel's last rows."""
_PANEL_ROW = 4 * SIMD_WIDTH
"""The bytes in a row of a panel."""


def _lanes() -> int:
    settings: Any = config  # Numba makes its names as it reads the environment.
    features = settings.CPU_FEATURES
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten() if settings.ENABLE_AVX else ""
        except RuntimeError:
            return 0
    present = features.split(",")
    return 16 if "+avx512vnni" in present else 8 if "+avxvnni" in present else 0


LANES = _lanes()
"""The 32-bit lanes of a VNNI register on the processor that Numba compiles for; 0 without VNNI."""


def panels_of(levels: np.ndarray, scales: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """The matrix `levels * scales` and its biases, as int32 of shape (panels, groups + 3, SIMD_WIDTH).

    A word holds a group of levels from one column. The last three rows are float32: each column's scale, the sum
    of its values, and its bias. Zeros fill the matrix up to whole vectors, both ways.
    """
    spare = [(0, -length % SIMD_WIDTH) for length in levels.shape]
    floats = np.pad([scales, scales * levels.sum(axis=0), biases], [(0, 0), spare[1]]).astype(np.float32)
    groups = np.pad(levels, spare).reshape(-1, GROUP, floats.shape[1]).transpose(0, 2, 1)
    words = np.vstack([np.ascontiguousarray(groups).view(np.int32)[..., 0], floats.view(np.int32)])
    return np.ascontiguousarray(words.reshape(len(words), -1, SIMD_WIDTH).transpose(1, 0, 2))


def empty_panels(rows: int, columns: int) -> np.ndarray:
    """Zeroed panels for a matrix of whole groups and vectors."""
    return aligned((columns // SIMD_WIDTH, rows // GROUP + 3, SIMD_WIDTH), np.int32)


def _write_tile(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> None:
    """LLVM does not find the instruction in a plain loop, so this one is written in LLVM IR."""
    given = cgutils.unpack_tuple(builder, arguments[0])
    levels, levels_stride, ranges, panel, groups, out, out_stride, upcoming, pace = given
    words, floats = ir.VectorType(WORD, LANES), ir.VectorType(FLOAT, LANES)

    def call(name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [each.type for each in values])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    def at(kind: ir.Type, start: ir.Value, *steps: tuple[Any, Any]) -> ir.Value:
        """A pointer that is so many steps of so many bytes from `start`."""
        pointer = builder.inttoptr(start, BYTE.as_pointer())
        for step in steps:
            count, size = (start.type(each) if isinstance(each, int) else each for each in step)
            pointer = builder.gep(pointer, [builder.mul(count, size)])
        return builder.bitcast(pointer, kind.as_pointer())

    def load(kind: ir.Type, start: ir.Value, *steps: tuple[Any, Any]) -> ir.Value:
        return builder.load(at(kind, start, *steps), align=4)

    def multiply_add(*values: ir.Value) -> ir.Value:
        return call(f"llvm.fma.v{LANES}f32", floats, *values)

    # The shorter registers are also half as many, so with them a tile is done in four strips.
    strip = SIMD_WIDTH if LANES == 16 else 2 * LANES
    for first in range(0, SIMD_WIDTH, strip):
        columns = range(first, first + strip, LANES)
        sums = [{j: cgutils.alloca_once_value(builder, words(None)) for j in columns} for _ in range(ROWS)]
        with cgutils.for_range(builder, groups) as loop:
            line = at(BYTE, upcoming, (loop.index, pace))
            call(
                "llvm.prefetch.p0", ir.VoidType(), line, WORD(0), WORD(2), WORD(1)
            )  # For reading, into the L2 cache.
            right = {j: load(words, panel, (loop.index, _PANEL_ROW), (j, 4)) for j in columns}
            for row in range(ROWS):
                left = repeated(builder, load(WORD, levels, (row, levels_stride), (loop.index, 4)), LANES)
                for j, place in sums[row].items():
                    terms = builder.load(place), left, right[j]
                    builder.store(call(f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", words, *terms), place)
        for j in columns:
            scales, column_sums, biases = (
                load(floats, panel, (groups, _PANEL_ROW), (n, _PANEL_ROW), (j, 4)) for n in range(3)
            )
            for row in range(ROWS):
                step, low = (repeated(builder, load(FLOAT, ranges, (2 * row + n, 4)), LANES) for n in (0, 1))
                product = builder.fmul(builder.sitofp(builder.load(sums[row][j]), floats), scales)
                result = multiply_add(product, step, multiply_add(low, column_sums, biases))
                builder.store(result, at(floats, out, (row, out_stride), (j, 4)), align=4)


_tile: Any = intrinsic(lambda _context, given: (types.void(types.UniTuple(types.intp, 9)), _write_tile))


@kernel
def multiply(
    levels: np.ndarray, ranges: np.ndarray, panels: np.ndarray, out: np.ndarray, column: int
) -> None:
    """Put the product, plus the biases, in float32 `out` from that column on. Its rows are whole tiles."""
    groups = panels.shape[1] - 3
    # Weights come from main memory, so the tiles of one panel share the prefetching of the next.
    pace = _PANEL_ROW * ROWS // len(out) + 1
    for number in range(len(panels)):
        panel = np.intp(panels.ctypes.data) + number * panels.strides[0]
        for row in range(0, len(out), ROWS):
            left = np.intp(levels.ctypes.data) + row * levels.strides[0]
            row_ranges = np.intp(ranges.ctypes.data) + row * ranges.strides[0]
            target = np.intp(out.ctypes.data) + row * out.strides[0] + 4 * column + number * _PANEL_ROW
            upcoming = panel + panels.strides[0] + row // ROWS * groups * pace
            _tile(
                (left, levels.strides[0], row_ranges, panel, groups, target, out.strides[0], upcoming, pace)
            )
