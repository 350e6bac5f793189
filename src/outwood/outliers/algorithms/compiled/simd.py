"""A vector of `LANES` numbers, or of `BYTE_LANES` bytes, as one numba value.

These emit LLVM's generic vector operations, which it lowers to whatever the processor has. Left to
itself, numba does not keep a tile of rows in registers from one tree node to the next.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_jitable, register_model
from numpy.typing import DTypeLike

from outwood.outliers.algorithms.base import Array

CACHE_LINE = 64
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# How many float32 one register holds.
REGISTER = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
# The rows in a tile. Eight registers are enough to hide latency, and few enough not to spill.
LANES = 8 * REGISTER
BYTE_LANES = 4 * LANES
# Whether one instruction gives each lane of a register its pick from another.
CAN_PICK = "+avx2" in _FEATURES
# AVX2 picks bytes and int16 several times as fast as it picks float32. With AVX-512 there is no such gap.
PICKS_BYTES = CAN_PICK and REGISTER == 8
# Whether one instruction multiplies a whole register of int16, and adds the products in pairs.
CAN_MULTIPLY_PAIRS = PICKS_BYTES or (CAN_PICK and "+avx512bw" in _FEATURES)
# The bytes in a table for `pick_bytes`.
SHORT_TABLE = 16
_BYTE, _HALF, _WORD = ir.IntType(8), ir.IntType(16), ir.IntType(32)


@register_jitable
def aligned(size: int, kind: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(size + CACHE_LINE, kind)
    skip = -np.int64(spare.ctypes.data) % CACHE_LINE // spare.itemsize
    return spare[skip : skip + size]


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _vector(manager.lookup(lanes.dtype).get_value_type()))


def _operation(signature: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Lets loops call a function that emits LLVM, without its `builder`. An array reaches it as a pointer.

    `signature` takes the types of the arguments, and gives numba's signature for them. No bounds are checked.
    """

    def declared(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
            values = (
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(called.args, arguments, strict=True)
            )
            return emit(builder, *values)

        return intrinsic(wraps(emit)(lambda _, *kinds: (signature(*kinds), generate)))

    return declared


def _vector(element: Any, count: int | None = None) -> Any:
    return ir.VectorType(element, count or (BYTE_LANES if element == _BYTE else LANES))


def _address(builder: Any, array: Any, start: Any, count: int | None = None) -> Any:
    return builder.bitcast(builder.gep(array, [start]), _vector(array.type.pointee, count).as_pointer())


def _words(numbers: Sequence[int]) -> Any:
    return ir.Constant(_vector(_WORD, len(numbers)), list(numbers))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _compare(builder: Any, operator: str, a: Any, b: Any) -> Any:
    """Integers count as signed where the processor `PICKS_BYTES`, since AVX2 has no unsigned comparison."""
    if isinstance(a.type.element, ir.IntType):
        return (builder.icmp_signed if PICKS_BYTES else builder.icmp_unsigned)(operator, a, b)
    return builder.fcmp_ordered(operator, a, b)


def _by_register(builder: Any, emit: Callable[..., Any], *vectors: Any) -> Any:
    """`emit` for each register's worth of these integers, joined again."""
    count, each = vectors[0].type.count, 32 * REGISTER // vectors[0].type.element.width
    spans = (_words(range(first, first + each)) for first in range(0, count, each))
    parts = [emit(*(builder.shuffle_vector(vector, vector, span) for vector in vectors)) for span in spans]
    while len(parts) > 1:
        both = _words(range(2 * parts[0].type.count))
        parts = [builder.shuffle_vector(*parts[at : at + 2], both) for at in range(0, len(parts), 2)]
    return parts[0]


def _splat(builder: Any, number: Any, count: int | None = None) -> Any:
    blank = ir.Constant(_vector(number.type, count), ir.Undefined)
    first = builder.insert_element(blank, number, _WORD(0))
    return builder.shuffle_vector(first, blank, _words([0] * blank.type.count))


@_operation(lambda array, _: Lanes(array.dtype)(array, types.intp))
def load(builder: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`."""
    return builder.load(_address(builder, array, start), align=4)


@_operation(lambda array, *_: types.void(array, types.intp, Lanes(array.dtype)))
def store(builder: Any, array: Any, start: Any, lanes: Any) -> None:
    """`array[start : start + LANES] = lanes`."""
    builder.store(lanes, _address(builder, array, start), align=4)


@_operation(lambda array, _: Lanes(types.int32)(array, types.intp))
def load_bytes(builder: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]` as int32."""
    return builder.zext(builder.load(_address(builder, array, start, LANES), align=1), _vector(_WORD))


@_operation(lambda array, *_: types.void(array, types.intp, Lanes(types.int32)))
def store_bytes(builder: Any, array: Any, start: Any, lanes: Any) -> None:
    """`array[start : start + LANES] = lanes % 256`."""
    builder.store(builder.trunc(lanes, _vector(_BYTE, LANES)), _address(builder, array, start, LANES), align=1)


@_operation(lambda totals, *_: types.void(totals, types.intp, Lanes(types.float32)))
def accumulate(builder: Any, totals: Any, start: Any, lanes: Any) -> None:
    """`totals[start : start + LANES] += lanes`, widening float32 to float64."""
    before = builder.load(address := _address(builder, totals, start), align=4)
    builder.store(builder.fadd(before, builder.fpext(lanes, before.type)), address, align=4)


@_operation(lambda array, _: types.void(array, types.intp))
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start to fetch the memory at this flat index."""
    address = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _WORD(0), _WORD(2), _WORD(1))


@_operation(lambda number: Lanes(number)(number))
def splat(builder: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _splat(builder, number)


@_operation(lambda a, *_: a(a, a, a))
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused where the processor can."""
    if isinstance(a.type.element, ir.IntType):
        return builder.add(builder.mul(a, b), c)
    return _call(builder, f"llvm.fmuladd.v{LANES}{a.type.element.intrinsic_name}", a.type, a, b, c)


@_operation(lambda a, *_: a(a, a, a))
def multiply_add_one(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """What `multiply_add` gives in one lane."""
    return _call(builder, f"llvm.fmuladd.{a.type.intrinsic_name}", a.type, a, b, c)


@_operation(lambda a, _: a(a, a))
def distance(builder: Any, a: Any, b: Any) -> Any:
    """`abs(a - b)`, of float32."""
    return _call(builder, f"llvm.fabs.v{LANES}f32", a.type, builder.fsub(a, b))


@_operation(lambda _: Lanes(types.float32)(Lanes(types.int32)))
def as_floats(builder: Any, lanes: Any) -> Any:
    """The same bits."""
    return builder.bitcast(lanes, _vector(ir.FloatType()))


@_operation(lambda value, _, low, __: low(value, value, low, low))
def choose(builder: Any, value: Any, limit: Any, low: Any, high: Any) -> Any:
    """`low` in the lanes where `value <= limit`, and `high` in the rest."""
    return builder.select(_compare(builder, "<=", value, limit), low, high)


@_operation(lambda value, _, __, low: low(value, value, low, low))
def choose_above(builder: Any, value: Any, limit: Any, high: Any, low: Any) -> Any:
    """`choose`, by the opposite comparison.

    Where two branches share a comparison LLVM hoists it, and AVX-512 then runs out of mask registers.
    """
    return builder.select(_compare(builder, ">", value, limit), high, low)


@_operation(lambda value, _, low, __: low(value, value, low, low))
def choose_below(builder: Any, value: Any, limit: Any, low: Any, high: Any) -> Any:
    """`low` where `value < limit`. In this form alone, AVX2 compares integers straight from memory."""
    return builder.select(_compare(builder, "<", value, limit), low, high)


@_operation(lambda value, _: types.boolean(value, value))
def any_at_most(builder: Any, value: Any, limit: Any) -> Any:
    """Whether `value <= limit` in any lane."""
    return _call(builder, f"llvm.vector.reduce.or.v{LANES}i1", ir.IntType(1), _compare(builder, "<=", value, limit))


@_operation(lambda table, *_: Lanes(table.dtype)(table, types.intp, Lanes(types.int32)))
def pick(builder: Any, table: Any, start: Any, index: Any) -> Any:
    """`table[start + index % REGISTER]`. Only for a processor that `CAN_PICK`."""
    entries = builder.load(_address(builder, table, start, REGISTER), align=4)
    words = builder.bitcast(entries, _vector(_WORD, REGISTER))
    name = "llvm.x86.avx512.permvar.si.512" if REGISTER == 16 else "llvm.x86.avx2.permd"
    return _by_register(
        builder, lambda part: builder.bitcast(_call(builder, name, words.type, words, part), entries.type), index
    )


@_operation(lambda table, _, index: index(table, types.intp, index))
def pick_bytes(builder: Any, table: Any, start: Any, index: Any) -> Any:
    """Each byte of the index picks from the 16 at `table[start]`, or gives 0 if negative. Needs `PICKS_BYTES`."""
    address = builder.bitcast(builder.gep(table, [start]), _vector(_BYTE, SHORT_TABLE).as_pointer())
    entries = builder.load(address, align=1)
    twice = builder.shuffle_vector(entries, entries, _words(2 * [*range(SHORT_TABLE)]))

    def picked(part: Any) -> Any:
        found = _call(builder, "llvm.x86.avx2.pshuf.b", twice.type, twice, builder.bitcast(part, twice.type))
        return builder.bitcast(found, part.type)

    return _by_register(builder, picked, index)


@_operation(lambda a, _: a(a, a))
def add(builder: Any, a: Any, b: Any) -> Any:
    """`a + b`, of integers, which wrap around."""
    return builder.add(a, b)


@_operation(lambda a, _: a(a, a))
def multiply_fractions(builder: Any, a: Any, b: Any) -> Any:
    """`round(a * b / 2**15)`, of int16. Needs `PICKS_BYTES`."""
    return _by_register(builder, lambda x, y: _call(builder, "llvm.x86.avx2.pmul.hr.sw", x.type, x, y), a, b)


@_operation(lambda a, _: a(a, a))
def multiply_pairs(builder: Any, a: Any, b: Any) -> Any:
    """Takes each int32 as two int16, and gives their dot product. Needs `CAN_MULTIPLY_PAIRS`."""
    name = "llvm.x86.avx512.pmaddw.d.512" if REGISTER == 16 else "llvm.x86.avx2.pmadd.wd"
    halves = _vector(_HALF, 2 * REGISTER)
    return _by_register(
        builder, lambda x, y: _call(builder, name, x.type, builder.bitcast(x, halves), builder.bitcast(y, halves)), a, b
    )


@_operation(lambda sums, _, lanes: types.void(sums, types.intp, lanes))
def accumulate_bytes(builder: Any, sums: Any, start: Any, lanes: Any) -> None:
    """Add bytes to `BYTE_LANES` uint16: to the first half each pair as one number, and to the second its high byte."""
    half = BYTE_LANES // 2
    pairs = builder.bitcast(lanes, _vector(_HALF, half))
    for at, part in ((0, pairs), (half, builder.lshr(pairs, _splat(builder, _HALF(8), half)))):
        address = _address(builder, sums, builder.add(start, start.type(at)), half)
        builder.store(builder.add(builder.load(address, align=2), part), address, align=2)


@_operation(lambda table, *_: types.intp(table, types.intp, table.dtype))
def count_below(builder: Any, table: Any, start: Any, value: Any) -> Any:
    """How many of `table[start : start + REGISTER]` are less than the value."""
    entries = builder.load(_address(builder, table, start, REGISTER), align=4)
    below = builder.bitcast(_compare(builder, "<", entries, _splat(builder, value, REGISTER)), ir.IntType(REGISTER))
    return builder.ctpop(builder.zext(below, start.type))
