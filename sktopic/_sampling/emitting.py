"""How an operation on vectors is written in LLVM instructions and handed to numba."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16
I32, I64 = ir.IntType(32), ir.IntType(64)
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTS = ir.VectorType(I32, WIDTH)

LANES = type("LanesType", (types.Type,), {})("Lanes")
register_model(type(LANES))(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


class Emitter:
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

    def gather(self, array: ir.Value, indices: list[ir.Value]) -> ir.Value:
        """By plain loads: a vector gather is slower on many CPUs."""
        builder, values = self.builder, FLOATS(None)
        for lane, index in enumerate(indices):
            value = builder.load(self.address(array, builder.zext(index, I64)))
            values = builder.insert_element(values, value, I32(lane))
        return values

    def prefetch(self, array: ir.Value, index: ir.Value) -> None:
        address = self.builder.bitcast(self.address(array, index, span=0), cgutils.voidptr_t)
        self.call("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    def splat(self, value: ir.Value) -> ir.Value:
        empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
        first = self.builder.insert_element(empty, value, I32(0))
        return self.builder.shuffle_vector(first, first, INTS([0] * WIDTH))

    def shuffle(self, left: ir.Value, right: ir.Value, picks: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(left, right, INTS(picks))


def operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function of an emitter and LLVM values callable from compiled code.

    A parameter of None, which must come first, takes an array of any numeric dtype.
    """

    def register(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            return emit(Emitter(context, builder, signature.args[0]), *values)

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
