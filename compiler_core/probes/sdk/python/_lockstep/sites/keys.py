"""Sort keys for hashable values that depend on neither the hash seed nor addresses.

A key follows what the value's hash is made of, and so also tells which dimensions decide that
hash. Keys are tuples that start with a tag, and any two can be compared.
"""

import numbers
import os
import re
import sys
import types
import weakref
from _thread import get_ident
from collections.abc import Callable, Iterable
from typing import Any

from ..attributes import attributes
from .interpreter import real_hash, real_id, serial_at
from .registry import HASH_SEED, HEAP
from .stand_ins import ADDRESS, Key, StandIn

# Used as an ordered set, since walking a real one would come back here.
Dimensions = dict[str, None]

# For each thread that is watching a __hash__ method: the results of its calls to hash() and id().
watchers: dict[int, list[StandIn]] = {}

# Called when a thread starts or stops watching.
on_watch: Callable[[], object] = lambda: None  # noqa: E731

# The objects of an interpreter that is not position-independent lie below this in every run.
_FIXED_ADDRESSES = 1 << 24
_NAMED = (type, types.FunctionType, types.ModuleType)
_PRINTED_ADDRESS = re.compile("0x[0-9a-f]{6,}")
_STATE_DEPTH = 3
# SymPy's expressions are immutable, shared and slow to walk.
_expressions: dict[int, tuple[object, Key, Dimensions]] = {}
_MOST_EXPRESSIONS = 1 << 16


def key_of(value: Any, dimensions: Dimensions) -> Key:
    """Gives the key, and adds the dimensions that decide the value's hash."""
    kind = type(value)
    if kind is StandIn:
        dimensions.update(value.dimensions)
        return value.key  # type: ignore[no-any-return]
    if value is None:
        if sys.version_info < (3, 12) and real_id(None) >= _FIXED_ADDRESSES:
            dimensions[HEAP] = None
        return ("none",)
    return _BY_HASH_METHOD.get(kind.__hash__, _custom_key)(value, dimensions)


def pinned_order(values: list[Any], dimensions: Dimensions) -> list[Any]:
    keys = [key_of(value, dimensions) for value in values]
    if not dimensions:
        return values
    if len(dict.fromkeys(keys)) < len(keys):
        # A hash may cover less than equality does.
        keys = [
            (key, _state_key(value, {}, _STATE_DEPTH), serial_at(real_id(value)))
            for key, value in zip(keys, values, strict=True)
        ]
    return [values[place] for place in sorted(range(len(values)), key=keys.__getitem__)]


def address_key(value: object, dimensions: Dimensions) -> Key:
    """Orders by type, then by age."""
    address = real_id(value)
    if address >= _FIXED_ADDRESSES:
        dimensions[HEAP] = None
    serial = serial_at(address)
    kind = type(value)
    name = kind.__name__
    if issubclass(kind, _NAMED):
        name += f" {getattr(value, '__name__', '')}"
    return (ADDRESS, name, serial, () if serial else _state_key(value, {}, 1), address)


def _number_key(value: Any, dimensions: Dimensions) -> Key:
    if isinstance(value, int):
        return ("number", int.__int__(value))
    return ("number", float(value)) if value == value else ("nan",)


def _text_key(value: Any, dimensions: Dimensions) -> Key:
    dimensions[HASH_SEED] = None
    return ("text", str.__str__(value))


def _bytes_key(value: Any, dimensions: Dimensions) -> Key:
    dimensions[HASH_SEED] = None
    return ("bytes", bytes(value))


def _tuple_key(value: Any, dimensions: Dimensions) -> Key:
    return ("tuple", *[key_of(item, dimensions) for item in tuple.__iter__(value)])


def _frozenset_key(value: Any, dimensions: Dimensions) -> Key:
    return ("set", *sorted([key_of(item, dimensions) for item in _walk_frozenset(value)]))


def _method_key(value: Any, dimensions: Dimensions) -> Key:
    return ("method", getattr(value, "__name__", ""), address_key(value.__self__, dimensions))


def _reference_key(value: Any, dimensions: Dimensions) -> Key:
    return key_of(weakref.ref.__call__(value), dimensions)


_address_hash: Any = object.__hash__
_walk_set = set.__iter__
_walk_frozenset = frozenset.__iter__
_BY_BASE: dict[type, Callable[[Any, Dimensions], Key]] = {
    int: _number_key,
    float: _number_key,
    str: _text_key,
    bytes: _bytes_key,
    tuple: _tuple_key,
    frozenset: _frozenset_key,
    types.MethodType: _method_key,
    types.BuiltinFunctionType: _method_key,
    weakref.ref: _reference_key,
}
_BY_HASH_METHOD: dict[object, Callable[[Any, Dimensions], Key]] = {
    _address_hash: address_key,
    **{base.__hash__: function for base, function in _BY_BASE.items()},
}


def _custom_key(value: Any, dimensions: Dimensions) -> Key:
    known = _expressions.get(real_id(value))
    if known is None:
        own: Dimensions = {}
        try:
            parts = _hashed_parts(value, own)
        except Exception:
            # Not hashable any more, or only half built.
            parts = [address_key(value, own)]
        known = (value, ("object", type(value).__name__, *parts), own)
        if hasattr(type(value), "_hashable_content"):
            if len(_expressions) >= _MOST_EXPRESSIONS:
                _expressions.clear()
            _expressions[real_id(value)] = known
    dimensions.update(known[2])
    return known[1]


def _watch_hash(value: Any) -> list[StandIn]:
    method: Any = type(value).__hash__
    thread = get_ident()
    results = watchers[thread] = []
    on_watch()
    try:
        result = method(value)
    finally:
        watchers.pop(thread, None)
        on_watch()
    # The method may also call hash() and id() for other ends, such as a table of visited objects.
    return [result] if type(result) is StandIn and (result.dimensions or not results) else results


def _is_checksum(value: Any) -> bool:
    """Whether a `__hash__` that calls neither hash() nor id() makes a digest of its own."""
    code = getattr(type(value).__hash__, "__code__", None)
    return code is not None and any(name.endswith("digest") for name in code.co_names)


def _hashed_parts(value: Any, dimensions: Dimensions) -> list[Key]:
    # Hashing comes first, so that a method that caches its result always has it cached below.
    hashed = real_hash(value)
    if results := _watch_hash(value):
        return [key_of(result, dimensions) for result in results]
    if hashed in (_address_hash(value), real_id(value)):
        return [address_key(value, dimensions)]
    # No hash that comes from a string or an address is this small.
    if abs(hashed) < 1 << 32 or isinstance(value, numbers.Number | range) or _is_checksum(value):
        return [("number", hashed)]
    if hasattr(type(value), "_hashable_content"):
        dimensions[HASH_SEED] = None
        return [key_of(value._hashable_content(), dimensions)]
    if isinstance(value, os.PathLike):
        return [key_of(os.fspath(value), dimensions)]
    for base, function in _BY_BASE.items():
        if isinstance(value, base):
            return [function(value, dimensions)]
    if isinstance(type(value).__hash__, types.FunctionType):
        return [_state_key(value, dimensions, _STATE_DEPTH)]
    return [_text_key(_PRINTED_ADDRESS.sub("", repr(value)), dimensions)]


def _state_key(value: Any, dimensions: Dimensions, depth: int) -> Key:
    """The last resort: a key from the object's contents, down to `depth` levels."""
    kind = type(value)
    if value is None or kind in (str, bytes, int, bool, float):
        return key_of(value, dimensions)
    if depth == 0 or issubclass(kind, _NAMED):
        return ("state", kind.__name__)

    def below(items: Iterable[object]) -> list[Key]:
        return [_state_key(item, dimensions, depth - 1) for item in items]

    if kind in (tuple, list):
        return ("tuple", *below(value))
    if kind in (set, frozenset):
        return ("set", *sorted(below((_walk_set if kind is set else _walk_frozenset)(value))))
    if kind is dict:
        return ("set", *sorted(below(value.values())))
    if kind.__hash__ is _address_hash and (serial := serial_at(real_id(value))):
        dimensions[HEAP] = None
        return (ADDRESS, kind.__name__, serial, (), real_id(value))
    fields = [
        (name, _state_key(item, dimensions, depth - 1))
        for name, item in attributes(value)
        if type(name) is str and "hash" not in name
    ]
    return ("state", kind.__name__, *sorted(fields))
