"""How numba types and lowers structs, tables and calls through a C function pointer."""

import operator
import typing
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AttributeTemplate, signature
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from hil.jit.bounds import check_index, check_reference
from hil.jit.compiler import declare
from hil.jit.storage import WORD as WORD
from hil.jit.storage import Lanes
from hil.jit.vectors import LANES

_INDEX = ir.IntType(64)


class Member(NamedTuple):
    numba_type: Any
    offset: int
    length_in_place: int | None = None


class StructType(types.Type):
    def __init__(self, name: str, size: int, members: tuple[tuple[str, Member], ...]) -> None:
        super().__init__(name)
        self.size, self.members = size, dict(members)


class TableType(types.IterableType):
    def __init__(self, item: Any) -> None:
        super().__init__(f"Table[{item}]")
        self.item = item

    @property
    def iterator_type(self) -> "_CursorType":
        return _CursorType(self)


class _CursorType(types.SimpleIteratorType):
    def __init__(self, table: TableType) -> None:
        super().__init__(f"Cursor[{table.item}]", table.item)
        self.table = table


def numba_type(hint: Any) -> Any:
    """Of a field that is annotated with `hint`."""
    if hint == Lanes:
        return LANES
    if items := typing.get_args(hint):
        return TableType(numba_type(*items))
    return getattr(hint, "_numba_type_", None) or numba.from_dtype(np.dtype(hint))


register_model(StructType)(models.OpaqueModel)


@register_model(TableType)
class _TableModel(models.StructModel):
    def __init__(self, manager: Any, table: TableType) -> None:
        super().__init__(manager, table, [("start", types.voidptr), ("length", types.int64)])


@register_model(_CursorType)
class _CursorModel(models.StructModel):
    def __init__(self, manager: Any, cursor: _CursorType) -> None:
        super().__init__(
            manager, cursor, [("table", cursor.table), ("index", types.EphemeralPointer(types.int64))]
        )


@unbox(StructType)
def _unbox(_: StructType, struct: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(struct, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _load(context: Any, builder: Any, kind: Any, pointer: Any) -> Any:
    model = context.data_model_manager[kind]
    typed = builder.bitcast(pointer, model.get_data_type().as_pointer())
    load = builder.load(typed, align=1)
    if isinstance(kind, StructType | TableType):  # only Python sets a reference, so a loop reads it once
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
    return model.from_data(builder, load)


def _store(context: Any, builder: Any, kind: Any, pointer: Any, value: Any) -> None:
    data = context.data_model_manager[kind].as_data(builder, value)
    builder.store(data, builder.bitcast(pointer, data.type.as_pointer()), align=1)


@infer_getattr
class _Members(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.members[name].numba_type if name in struct.members else None


def _inside(builder: Any, struct: StructType, start: Any, offset: int) -> Any:
    check_reference(builder, start, struct.name)
    return builder.gep(start, [_INDEX(offset)], inbounds=True)


@lower_getattr_generic(StructType)
def _get_member(context: Any, builder: Any, struct: StructType, start: Any, name: str) -> Any:
    kind, offset, length = struct.members[name]
    pointer = _inside(builder, struct, start, offset)
    if length is None:
        return _load(context, builder, kind, pointer)
    return cgutils.make_anonymous_struct(builder, [pointer, _INDEX(length)])


@lower_setattr_generic(StructType)
def _set_member(context: Any, builder: Any, call: Any, values: Any, name: str) -> None:
    kind, offset, _ = call.args[0].members[name]
    if isinstance(kind, StructType | TableType):
        raise numba.TypingError(f"{call.args[0].name}.{name} is a reference, which only Python may set")
    pointer = _inside(builder, call.args[0], values[0], offset)
    _store(context, builder, kind, pointer, context.cast(builder, values[1], call.args[1], kind))


def _item_pointer(builder: Any, table: TableType, value: Any, index: Any) -> Any:
    check_index(builder, index, builder.extract_value(value, 1), table.name)
    size = table.item.size if isinstance(table.item, StructType) else table.item.bitwidth // 8
    return builder.gep(builder.extract_value(value, 0), [builder.mul(index, _INDEX(size))], inbounds=True)


def _item(context: Any, builder: Any, table: TableType, value: Any, index: Any) -> Any:
    pointer = _item_pointer(builder, table, value, index)
    return pointer if isinstance(table.item, StructType) else _load(context, builder, table.item, pointer)


def _on_tables(function: Any, typer: Any) -> None:
    declare(function, lambda given: typer(given[0]) if isinstance(given[0], TableType) else None)


_on_tables(len, lambda table: signature(types.int64, table))
_on_tables(operator.getitem, lambda table: signature(table.item, table, types.int64))
_on_tables(operator.setitem, lambda table: signature(types.none, table, types.int64, table.item))


@lower_builtin(len, TableType)
def _length(_context: Any, builder: Any, _call: Any, values: Any) -> Any:
    return builder.extract_value(values[0], 1)


@lower_builtin(operator.getitem, TableType, types.int64)
def _get_item(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return _item(context, builder, call.args[0], *values)


@lower_builtin(operator.setitem, TableType, types.int64, types.Any)
def _set_item(context: Any, builder: Any, call: Any, values: Any) -> Any:
    table = call.args[0]
    pointer = _item_pointer(builder, table, values[0], values[1])
    if isinstance(table.item, StructType):
        check_reference(builder, values[2], table.item.name)
        cgutils.raw_memcpy(builder, pointer, values[2], _INDEX(1), table.item.size)
    else:
        _store(context, builder, table.item, pointer, values[2])
    return context.get_dummy_value()


@lower_builtin("getiter", TableType)
def _iterate(_context: Any, builder: Any, _call: Any, values: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [values[0], cgutils.alloca_once_value(builder, _INDEX(0))])


@lower_builtin("iternext", _CursorType)
@iternext_impl(RefType.UNTRACKED)
def _advance(context: Any, builder: Any, call: Any, values: Any, result: Any) -> None:
    table, counter = (builder.extract_value(values[0], position) for position in (0, 1))
    index = builder.load(counter)
    more = builder.icmp_signed("<", index, builder.extract_value(table, 1))
    result.set_valid(more)
    with builder.if_then(more):
        result.yield_(_item(context, builder, call.args[0].table, table, index))
        builder.store(builder.add(index, _INDEX(1)), counter)


@intrinsic
def call_c(_typing_context: Any, address: Any, arguments: Any) -> Any:
    """Calls the C function at `address`, which returns an int32_t, with a tuple of arguments.

    Structs and tables are passed as pointers, and an int as an int64_t.
    """

    def emit(_context: Any, builder: Any, _call: Any, values: Any) -> Any:
        passed = [
            builder.extract_value(value, 0) if isinstance(kind, TableType) else value
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        function_type = ir.FunctionType(cgutils.int32_t, [value.type for value in passed])
        return builder.call(builder.inttoptr(values[0], function_type.as_pointer()), passed)

    return types.int32(types.int64, arguments), emit
