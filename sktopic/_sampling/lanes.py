"""Sixteen float32 values as one numba value.

LLVM lowers the vector to whatever the CPU has, so every kernel is written once. An index is a
position in the flattened, C-contiguous array; it is checked only under NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)
from numpy.typing import DTypeLike

WIDTH = 16
CACHE_LINE = 64
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_I32, WIDTH)
_MASK = ir.VectorType(ir.IntType(1), WIDTH)

Lanes = Any  # exists only inside compiled code


def padded(n_topics: int) -> int:
    """The width of a table row: a whole number of vectors."""
    return -(-n_topics // WIDTH) * WIDTH


def aligned_zeros(n_rows: int, width: int, dtype: DTypeLike) -> np.ndarray:
    """A table that starts on a cache line, so that no vector straddles two."""
    size = n_rows * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(n_rows, width)


@register_jitable
def aligned_scratch(size: int) -> np.ndarray:
    """Aligned float32 zeros for one thread, from within a kernel."""
    raw = np.zeros(size + WIDTH, np.float32)
    start = (WIDTH - np.int64(raw.ctypes.data) % CACHE_LINE // 4) % WIDTH
    return raw[start : start + size]


def padded_table(rows: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
    """An aligned copy of `rows`, widened with zeros."""
    table = aligned_zeros(len(rows), padded(rows.shape[1]), dtype)
    table[:, : rows.shape[1]] = rows
    return table


_lanes = type("LanesType", (types.Type,), {})("Lanes")
register_model(type(_lanes))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


class _Emitter:
    """Writes the LLVM instructions of one operation."""

    def __init__(self, context: Any, builder: ir.IRBuilder, array_type: Any) -> None:
        self.context, self.builder, self.array_type = context, builder, array_type

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    def address(self, array: ir.Value, index: ir.Value, span: int = 1) -> ir.Value:
        array = self.context.make_array(self.array_type)(self.context, self.builder, array)
        if self.context.enable_boundscheck and span:
            for end in (index, self.builder.add(index, index.type(span - 1))):
                cgutils.do_boundscheck(self.context, self.builder, end, array.nitems)
        return self.builder.gep(array.data, [index])

    def vector_address(self, array: ir.Value, index: ir.Value) -> ir.Value:
        vector = ir.VectorType(self.context.get_data_type(self.array_type.dtype), WIDTH)
        return self.builder.bitcast(self.address(array, index, WIDTH), vector.as_pointer())

    def gather(self, array: ir.Value, indices: ir.Value) -> ir.Value:
        if self.context.enable_boundscheck:
            for lane in range(WIDTH):
                index = self.builder.extract_element(indices, _I32(lane))
                self.address(array, self.builder.sext(index, _I64))
        start = self.address(array, _I64(0))
        addresses = self.builder.gep(start, [indices], source_etype=ir.FloatType())
        addresses.type = ir.VectorType(start.type, WIDTH)  # llvmlite knows no vector indices
        name = f"llvm.masked.gather.v{WIDTH}f32.v{WIDTH}p0"
        return self.call(name, _FLOATS, addresses, _I32(4), _MASK([1] * WIDTH), _FLOATS(None))

    def splat(self, value: ir.Value) -> ir.Value:
        empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
        first = self.builder.insert_element(empty, value, _I32(0))
        return self.builder.shuffle_vector(first, first, _INTS([0] * WIDTH))

    def shuffle(self, left: ir.Value, right: ir.Value, picks: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(left, right, _INTS(picks))


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function of an emitter and LLVM values callable from compiled code.

    A parameter of None, which must come first, takes an array of any numeric dtype.
    """

    def register(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            return emit(_Emitter(context, builder, signature.args[0]), *values)

        def typed(first: Any) -> Any:
            return result(parameters[0] or first, *parameters[1:]), generate

        by_arity = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a),
            3: lambda _, a, b, c: typed(a),
            4: lambda _, a, b, c, d: typed(a),
        }
        return intrinsic(by_arity[len(parameters)])

    return register


@_operation(_lanes, None, types.intp)
def load(out: _Emitter, array: ir.Value, index: ir.Value) -> ir.Value:
    """array[index : index + WIDTH], as floats."""
    vector, dtype = (
        out.builder.load(out.vector_address(array, index), align=1),
        out.array_type.dtype,
    )
    if dtype == types.float32:
        return vector
    return (out.builder.sitofp if dtype.signed else out.builder.uitofp)(vector, _FLOATS)


@_operation(types.void, None, types.intp, _lanes)
def store(out: _Emitter, array: ir.Value, index: ir.Value, values: ir.Value) -> None:
    """array[index : index + WIDTH] = values, for float32 or int32."""
    if out.array_type.dtype == types.int32:
        values = out.builder.fptosi(values, _INTS)
    out.builder.store(values, out.vector_address(array, index), align=1)


@_operation(_lanes, None, _lanes)
def gather(out: _Emitter, array: ir.Value, indices: ir.Value) -> ir.Value:
    """array[indices], for float32."""
    return out.gather(array, out.builder.fptosi(indices, _INTS))


@_operation(types.void, None, types.intp)
def prefetch(out: _Emitter, array: ir.Value, index: ir.Value) -> None:
    """Start to bring array[index] into the cache. Any index is harmless."""
    address = out.builder.bitcast(out.address(array, index, span=0), cgutils.voidptr_t)
    out.call("llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@_operation(_lanes, types.float32)
def splat(out: _Emitter, value: ir.Value) -> ir.Value:
    """The same value in every lane."""
    return out.splat(value)


@_operation(_lanes, types.float32)
def multiples(out: _Emitter, value: ir.Value) -> ir.Value:
    """0, value, 2 * value, ..."""
    return out.builder.fmul(out.splat(value), _FLOATS([float(lane) for lane in range(WIDTH)]))


@_operation(_lanes, _lanes, _lanes, _lanes)
def multiply_add(out: _Emitter, left: ir.Value, right: ir.Value, addend: ir.Value) -> ir.Value:
    """left * right + addend."""
    return out.call(f"llvm.fmuladd.v{WIDTH}f32", _FLOATS, left, right, addend)


@_operation(_lanes, _lanes, _lanes, _lanes, _lanes)
def where_less(out: _Emitter, left: Lanes, right: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """np.where(left < right, then, otherwise)."""
    return out.builder.select(out.builder.fcmp_ordered("<", left, right), then, otherwise)


@_operation(_lanes, _lanes)
def positive(out: _Emitter, values: ir.Value) -> ir.Value:
    """np.maximum(values, 0)."""
    return out.builder.select(
        out.builder.fcmp_ordered(">", values, _FLOATS(None)), values, _FLOATS(None)
    )


@_operation(types.int64, _lanes, _lanes)
def bits_less(out: _Emitter, left: ir.Value, right: ir.Value) -> ir.Value:
    """An integer whose bit i is set where left[i] < right[i]."""
    less = out.builder.fcmp_ordered("<", left, right)
    return out.builder.zext(out.builder.bitcast(less, ir.IntType(WIDTH)), _I64)


@_operation(types.int64, types.uint64)
def count_bits(out: _Emitter, bits: ir.Value) -> ir.Value:
    return out.builder.ctpop(bits)


@_operation(types.int64, types.uint64)
def lowest_bit(out: _Emitter, bits: ir.Value) -> ir.Value:
    """The position of the lowest set bit."""
    return out.builder.cttz(bits, ir.IntType(1)(0))


@_operation(types.uint64, types.uint64)
def after(out: _Emitter, index: ir.Value) -> ir.Value:
    """index + WIDTH, hidden from the optimiser, whose unrolling only slows a loop this short."""
    following = out.builder.add(index, _I64(WIDTH))
    return out.builder.asm(ir.FunctionType(_I64, [_I64]), "", "=r,0", [following], False)


@_operation(types.float32, _lanes)
def sum_lanes(out: _Emitter, values: ir.Value) -> ir.Value:
    for distance in (8, 4, 2, 1):
        picks = [lane ^ distance for lane in range(WIDTH)]
        values = out.builder.fadd(values, out.shuffle(values, values, picks))
    return out.builder.extract_element(values, _I32(0))


@_operation(_lanes, _lanes)
def cumulate(out: _Emitter, values: ir.Value) -> ir.Value:
    """np.cumsum(values)."""
    for distance in (1, 2, 4, 8):
        picks = [lane - distance if lane >= distance else WIDTH for lane in range(WIDTH)]
        values = out.builder.fadd(values, out.shuffle(values, _FLOATS(None), picks))
    return values


@_operation(types.void, None)
def transpose(out: _Emitter, array: ir.Value) -> None:
    """Transpose a WIDTH x WIDTH array in place, by swapping ever larger blocks."""
    addresses = [out.vector_address(array, _I64(row * WIDTH)) for row in range(WIDTH)]
    rows = [out.builder.load(address, align=1) for address in addresses]
    for block in (1, 2, 4, 8):
        low = [WIDTH + lane - block if lane & block else lane for lane in range(WIDTH)]
        high = [pick + block for pick in low]
        for row in range(WIDTH):
            if not row & block:
                pair = rows[row], rows[row + block]
                rows[row], rows[row + block] = out.shuffle(*pair, low), out.shuffle(*pair, high)
    for row, address in zip(rows, addresses, strict=True):
        out.builder.store(row, address, align=1)


@_operation(_lanes, types.uint64, types.uint32)
def uniforms(out: _Emitter, seed: ir.Value, position: ir.Value) -> ir.Value:
    """Floats in (0, 1): lane i is a hash of the seed and position + i, and of nothing else."""
    builder = out.builder
    bits = builder.add(out.splat(position), _INTS(list(range(WIDTH))))
    for half in (seed, builder.lshr(seed, seed.type(32))):
        bits = builder.xor(bits, out.splat(builder.trunc(half, _I32)))
        for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B)):  # Wellons's lowbias32
            bits = builder.xor(bits, builder.lshr(bits, _INTS([shift] * WIDTH)))
            bits = builder.mul(bits, _INTS([multiplier] * WIDTH))
    odd = builder.or_(builder.lshr(bits, _INTS([8] * WIDTH)), _INTS([1] * WIDTH))
    return builder.fmul(builder.sitofp(odd, _FLOATS), _FLOATS([2.0**-24] * WIDTH))


def _elementwise(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(
        lambda _: lambda left, right: _lanes if left == right == _lanes else None
    )
    lower_builtin(function, _lanes, _lanes)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values)
    )


_elementwise(operator.add, "fadd")
_elementwise(operator.sub, "fsub")
_elementwise(operator.mul, "fmul")
_elementwise(operator.truediv, "fdiv")
