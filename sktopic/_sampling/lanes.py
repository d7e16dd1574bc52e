"""Sixteen float32 values as one numba value.

LLVM lowers the vector to whatever the CPU has, so every kernel is written once. An index is a
position in the flattened, C-contiguous array; it is checked only under NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from .allocating import CACHE_LINE
from .emitting import FLOATS, I32, I64, INTS, LANES, WIDTH, Emitter, operation

Lanes = Any  # exists only inside compiled code


@operation(LANES, None, types.intp)
def load(out: Emitter, array: ir.Value, index: ir.Value) -> ir.Value:
    """array[index : index + WIDTH], as floats."""
    vector, dtype = (
        out.builder.load(out.vector_address(array, index), align=1),
        out.array_type.dtype,
    )
    if dtype == types.float32:
        return vector
    return (out.builder.sitofp if dtype.signed else out.builder.uitofp)(vector, FLOATS)


@operation(types.void, None, types.intp, LANES)
def store(out: Emitter, array: ir.Value, index: ir.Value, values: ir.Value) -> None:
    """array[index : index + WIDTH] = values, for float32 or int32."""
    if out.array_type.dtype == types.int32:
        values = out.builder.fptosi(values, INTS)
    out.builder.store(values, out.vector_address(array, index), align=1)


@operation(LANES, None, LANES)
def gather(out: Emitter, array: ir.Value, indices: ir.Value) -> ir.Value:
    """array[indices], for float32."""
    numbers = out.builder.fptosi(indices, INTS)
    return out.gather(array, [out.builder.extract_element(numbers, I32(i)) for i in range(WIDTH)])


@operation(LANES, None, types.intp, types.float32[::1])
def look_up(out: Emitter, array: ir.Value, index: ir.Value, table: ir.Value) -> ir.Value:
    """table[array[index : index + WIDTH]]."""
    builder = out.builder
    places = [builder.load(out.address(array, builder.add(index, I64(i)))) for i in range(WIDTH)]
    return Emitter(out.context, builder, types.float32[::1]).gather(table, places)


@operation(types.uint64, None, types.intp, types.uint64)
def place_of(out: Emitter, array: ir.Value, index: ir.Value, value: ir.Value) -> ir.Value:
    """Where `value` first is in array[index : index + WIDTH], or WIDTH."""
    builder = out.builder
    vector = builder.load(out.vector_address(array, index), align=1)
    wanted = out.splat(builder.trunc(value, vector.type.element))
    matches = builder.bitcast(builder.icmp_unsigned("==", vector, wanted), ir.IntType(WIDTH))
    return builder.zext(builder.cttz(matches, ir.IntType(1)(0)), I64)


@operation(types.void, None, types.intp, types.uint64, types.uint64[::1])
def scale_into(out: Emitter, array: ir.Value, index: ir.Value, factor: ir.Value, to: Any) -> None:
    """to[: 2 * WIDTH] = array[index : index + 2 * WIDTH] * factor, exactly, for 32-bit numbers."""
    builder, wide = out.builder, ir.VectorType(I64, WIDTH)
    factors = out.splat(builder.and_(factor, I64(2**32 - 1)))  # allows a cheaper multiplication
    writer = Emitter(out.context, builder, types.uint64[::1])
    for offset in I64(0), I64(WIDTH):
        values = builder.load(out.vector_address(array, builder.add(index, offset)), align=1)
        scaled = builder.mul(builder.zext(values, wide), factors)
        builder.store(scaled, writer.vector_address(to, offset), align=1)


@operation(types.void, None, types.intp)
def prefetch(out: Emitter, array: ir.Value, index: ir.Value) -> None:
    """Start to bring array[index] into the cache. Any index is harmless."""
    out.prefetch(array, index)


@operation(types.void, None, types.intp)
def prefetch_two(out: Emitter, array: ir.Value, index: ir.Value) -> None:
    """The same for two vectors, which fill one cache line or two."""
    for offset in range(0, 2 * WIDTH, CACHE_LINE * 8 // out.array_type.dtype.bitwidth):
        out.prefetch(array, out.builder.add(index, I64(offset)))


@operation(LANES, types.float32)
def splat(out: Emitter, value: ir.Value) -> ir.Value:
    """The same value in every lane."""
    return out.splat(value)


@operation(LANES, types.float32)
def multiples(out: Emitter, value: ir.Value) -> ir.Value:
    """0, value, 2 * value, ..."""
    return out.builder.fmul(out.splat(value), FLOATS([float(lane) for lane in range(WIDTH)]))


@operation(LANES, LANES, LANES, LANES)
def multiply_add(out: Emitter, left: ir.Value, right: ir.Value, addend: ir.Value) -> ir.Value:
    """left * right + addend."""
    return out.call(f"llvm.fmuladd.v{WIDTH}f32", FLOATS, left, right, addend)


@operation(LANES, LANES, LANES, LANES, LANES)
def where_less(out: Emitter, left: Lanes, right: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """np.where(left < right, then, otherwise)."""
    return out.builder.select(out.builder.fcmp_ordered("<", left, right), then, otherwise)


@operation(LANES, LANES)
def positive(out: Emitter, values: ir.Value) -> ir.Value:
    """np.maximum(values, 0)."""
    return out.builder.select(
        out.builder.fcmp_ordered(">", values, FLOATS(None)), values, FLOATS(None)
    )


@operation(types.int64, LANES, LANES)
def bits_less(out: Emitter, left: ir.Value, right: ir.Value) -> ir.Value:
    """An integer whose bit i is set where left[i] < right[i]."""
    less = out.builder.fcmp_ordered("<", left, right)
    return out.builder.zext(out.builder.bitcast(less, ir.IntType(WIDTH)), I64)


@operation(types.int64, types.uint64)
def count_bits(out: Emitter, bits: ir.Value) -> ir.Value:
    return out.builder.ctpop(bits)


@operation(types.int64, types.uint64)
def lowest_bit(out: Emitter, bits: ir.Value) -> ir.Value:
    """The position of the lowest set bit."""
    return out.builder.cttz(bits, ir.IntType(1)(0))


@operation(types.uint64, types.uint64)
def after(out: Emitter, index: ir.Value) -> ir.Value:
    """index + WIDTH, hidden from the optimiser, whose unrolling only slows a loop this short."""
    following = out.builder.add(index, I64(WIDTH))
    return out.builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [following], False)


@operation(types.float32, LANES)
def sum_lanes(out: Emitter, values: ir.Value) -> ir.Value:
    for distance in (8, 4, 2, 1):
        picks = [lane ^ distance for lane in range(WIDTH)]
        values = out.builder.fadd(values, out.shuffle(values, values, picks))
    return out.builder.extract_element(values, I32(0))


@operation(LANES, LANES)
def cumulate(out: Emitter, values: ir.Value) -> ir.Value:
    """np.cumsum(values)."""
    for distance in (1, 2, 4, 8):
        picks = [lane - distance if lane >= distance else WIDTH for lane in range(WIDTH)]
        values = out.builder.fadd(values, out.shuffle(values, FLOATS(None), picks))
    return values


@operation(LANES, types.uint64, types.uint32)
def uniforms(out: Emitter, seed: ir.Value, position: ir.Value) -> ir.Value:
    """Floats in (0, 1): lane i is a hash of the seed and position + i, and of nothing else."""
    builder = out.builder
    bits = builder.add(out.splat(position), INTS(list(range(WIDTH))))
    for half in (seed, builder.lshr(seed, seed.type(32))):
        bits = builder.xor(bits, out.splat(builder.trunc(half, I32)))
        for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B)):  # Wellons's lowbias32
            bits = builder.xor(bits, builder.lshr(bits, INTS([shift] * WIDTH)))
            bits = builder.mul(bits, INTS([multiplier] * WIDTH))
    odd = builder.or_(builder.lshr(bits, INTS([8] * WIDTH)), INTS([1] * WIDTH))
    return builder.fmul(builder.sitofp(odd, FLOATS), FLOATS([2.0**-24] * WIDTH))


def _elementwise(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda left, right: LANES if left == right == LANES else None)
    lower_builtin(function, LANES, LANES)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values)
    )


_elementwise(operator.add, "fadd")
_elementwise(operator.sub, "fsub")
_elementwise(operator.mul, "fmul")
_elementwise(operator.truediv, "fdiv")
