"""Puts into a valid draw the values that real traffic holds and that converters get wrong."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import inf

import numpy as np

from mo_ext.ir import STRING, Array, Graph, Parameter

from .domains import SPREAD, Domain, find_domains
from .roles import Role

type Change = Callable[[Array, Domain, np.random.Generator], Array | None]
"""Gives other elements for an input, if this kind of value suits it."""

_EPOCH = 1_750_000_000
_TEXTS = ("", " ", " A\tb  ", "Éß İǅ", "a\u0301\u00a0\u3000語", "😀\n", "a\0b", "-0", "Ab," * 90)
_BYTES = (b"\xff\xfe", b"a\xc3", b"\xed\xa0\x80 b", b"\x80", b"\xc0\xaf")


def _times(unit: int, array: Array, domain: Domain, random: np.random.Generator) -> Array | None:
    now, kind = _EPOCH * unit, array.dtype.name
    types = ("int64", "float64") if unit > 1 else ("int64", "float64", "int32")
    if kind not in types or domain.ceiling < now:
        return None
    # Ages of seconds and of hours, since float32 loses the former.
    ages = (now / SPREAD) ** random.random(array.shape)
    return np.asarray(now - ages, array.dtype)


def _large_ids(array: Array, domain: Domain, random: np.random.Generator) -> Array | None:
    if array.dtype.kind not in "iu" or domain.ceiling < inf:
        return None
    limits = np.iinfo(array.dtype)
    ids = random.integers(limits.min, limits.max, array.shape, array.dtype, endpoint=True)
    return _mixed(array, np.asarray(ids), 0.7, random)


def _edges(array: Array, domain: Domain, random: np.random.Generator) -> Array | None:
    if array.dtype.kind not in "iuf" or not domain.edges.size:
        return None
    edges, steps = random.choice(domain.edges, array.shape), random.integers(-1, 2, array.shape)
    if array.dtype.kind == "f":
        near = edges * (1 + steps * float(np.finfo(array.dtype).eps))
        return np.where(abs(near) < np.finfo(array.dtype).max, near, array).astype(array.dtype)
    near, limits = np.round(edges) + steps, np.iinfo(array.dtype)
    fits = (abs(near) <= domain.ceiling) & (limits.min < near) & (near < limits.max)
    return np.where(fits, near, array).astype(array.dtype)


def _missing(array: Array, domain: Domain, random: np.random.Generator) -> Array | None:
    if array.dtype.kind != "f" or not domain.takes_nan or not array.size:
        return None
    specials = [inf, -inf, np.nan] if domain.ceiling == inf else [np.nan] * 3
    # Few enough that some rows stay whole, which shows a NaN that strays into them.
    array = array.copy()
    array.flat[random.integers(array.size // 2 + 1, size=3)] = specials
    return array


def _texts(
    texts: Sequence[bytes], array: Array, _: Domain, random: np.random.Generator
) -> Array | None:
    if array.dtype != STRING:
        return None
    return _mixed(array, random.choice(np.array(texts, STRING), array.shape), 0.5, random)


def _mixed(array: Array, others: Array, share: float, random: np.random.Generator) -> Array:
    return np.where(random.random(array.shape) < share, np.asarray(others, array.dtype), array)


_CHANGES: dict[str, Change] = {
    "epoch seconds": partial(_times, 1),
    "epoch milliseconds": partial(_times, 1000),
    "large ids": _large_ids,
    "values on boundaries": _edges,
    "NaN": _missing,
    "unusual text": partial(_texts, [text.encode() for text in _TEXTS]),
    "bytes that are not text": partial(_texts, _BYTES),
    "trailing NULs": partial(_texts, [b"a\0", b"\0"]),  # which no layer of OpenVINO's takes
}


def awkward_draws(
    flow: Graph, roles: Mapping[Parameter, Role], inputs: Sequence[Array], in_float32: bool
) -> Iterator[tuple[str, dict[int, Array]]]:
    """Each kind of value that suits the model, with the inputs that it changes, by position.

    `in_float32` says that the user has given up the precision that epoch times need.
    """
    domains = find_domains(flow)
    for seed, (kind, change) in enumerate(_CHANGES.items()):
        random, changed = np.random.default_rng(seed), {}
        for k, (x, array) in enumerate(zip(flow.parameters, inputs)):
            role = roles[x]
            if role.kind != "plain" or role.limits or x.declared_bounds:
                continue
            if (new := change(array, domains[x], random)) is not None:
                is_absent = role.padding is not None and array == role.padding
                changed[k] = np.where(is_absent, array, new)
        if changed and not (in_float32 and kind.startswith(("epoch", "values on"))):
            yield kind, changed
