"""The vector type, and the LLVM code generation that the operations share."""

import operator
from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")

    @classmethod
    def from_size(cls, dtype: Any, size: int) -> Vector:
        """`size` is in bytes."""
        return cls(dtype, 8 * size // dtype.bitwidth)

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)

    @property
    def suffix(self) -> str:
        """The type's spelling in the name of an LLVM intrinsic."""
        return f"v{self.lanes}{'f' if self.is_float else 'i'}{self.dtype.bitwidth}"


def _create_model(manager: Any, vector: Vector) -> Any:
    lane = manager.lookup(vector.dtype).get_value_type()
    return models.PrimitiveModel(manager, vector, ir.VectorType(lane, vector.lanes))


register_model(Vector)(_create_model)


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """numba's, typed: `define` takes types, and returns a signature and a code generator."""
    return cast(Callable[..., Any], numba.extending.intrinsic(define))


def from_values(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a code generator of a function that takes only the builder and the argument values."""
    return lambda _context, builder, _signature, arguments: emit(builder, *arguments)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def emit_address(context: Any, builder: Any, signature: Any, arguments: Any, item: Any) -> Any:
    """Return a pointer to `item`, from the first two arguments: an array and an offset."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), item.as_pointer())


def emit_load(context: Any, builder: Any, signature: Any, arguments: Any, item: Any) -> Any:
    pointer = emit_address(context, builder, signature, arguments, item)
    return builder.load(pointer, typ=item, align=1)


def emit_splat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INT32, lanes), None))


def emit_shuffle(builder: Any, vector: Any, lanes: range) -> Any:
    indices = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, indices)


def emit_reduce(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    lanes = vector.type.count
    while lanes := lanes // 2:
        low, high = range(lanes), range(lanes, 2 * lanes)
        vector = combine(emit_shuffle(builder, vector, low), emit_shuffle(builder, vector, high))
    return builder.extract_element(vector, INT32(0))


def emit_multiply_add(builder: Any, vector_type: Vector, a: Any, b: Any, c: Any) -> Any:
    return call_llvm(builder, f"llvm.fmuladd.{vector_type.suffix}", a.type, a, b, c)


def emit_first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    """Return a mask of the first `count` lanes."""
    limit = emit_splat(builder, count, lanes)
    return builder.icmp_signed("<", ir.Constant(limit.type, list(range(lanes))), limit)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    read, max_locality, data_cache = INT32(0), INT32(3), INT32(1)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, read, max_locality, data_cache)


def _define_operator(operation: Any, instruction: str) -> None:
    def get_result_type(a: Any, b: Any) -> Any:
        return a if isinstance(a, Vector) and a == b else None

    def emit(_context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prefix = "f" if signature.return_type.is_float else ""
        return getattr(builder, prefix + instruction)(*arguments)

    type_callable(operation)(lambda _context: get_result_type)
    lower_builtin(operation, Vector, Vector)(emit)


for _name in ("add", "sub", "mul"):
    _define_operator(getattr(operator, _name), _name)
    _define_operator(getattr(operator, f"i{_name}"), _name)
