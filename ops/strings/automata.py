"""Turns a regular expression into tables, with which a kernel finds RE2's matches in linear time.

A pattern becomes a graph of nodes. A first pass, from the end of a string to its start, notes at
each byte the nodes from which a match can be completed there. Such a set of nodes is a state of a
deterministic automaton. A second pass then walks the graph forward, and takes at each fork the
first way that can be completed, so it never backtracks.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from itertools import batched

import numpy as np
import re2

from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, U8, Array

from ..text.characters import CODE_POINTS
from .pattern_syntax import (
    Chain,
    Characters,
    Choice,
    Group,
    Place,
    Repeat,
    Tree,
    may_be_empty,
    parse_pattern,
)

_END, _CHARACTER, _FORK, _SAVE = range(4)
"""The kinds of node. `_SAVE + 2 * k` notes the start of group `k`, and the next kind its end."""
_EDGE, _NEWLINE, _WORD, _OTHER = _SIDES = range(4)
"""What may lie on one side of a place."""
_MOST_NODES, _MOST_WORK = 5000, 1_000_000
_PAST_ASCII_FOLDS = 0x212C  # the last to fold to an ASCII letter is the Kelvin sign, U+212A


def pattern_tables(pattern: bytes, groups: Collection[int], is_whole: bool) -> list[Array]:
    """The tables that `mo_ext/runtime/kernels/strings/patterns.py` describes.

    Only `groups` are noted. It raises `OpError` for a pattern that is left to RE2.
    """
    tree, graph = parse_pattern(pattern), _Graph(groups)
    start = graph.add(Chain([Place(r"\A"), tree, Place(r"\z")]) if is_whole else tree, 0)
    graph.node(_FORK, start, start)
    starts, members = _runs([*graph.readers])
    if _merging_changes(starts, members[[x in graph.branch_ends for x in graph.readers]]):
        raise OpError("RE2 may merge its classes into one that has more members")
    sides = np.full(len(starts), _OTHER)
    if graph.places:
        sides[:128] = [_WORD if c.isalnum() or c == "_" else _OTHER for c in map(chr, range(128))]
        sides[ord("\n")] = _NEWLINE
    # A symbol is what the pattern can tell of a character. The first two are no characters.
    nothing = (False,) * len(members)
    symbols = {(_EDGE, *nothing): 0, (_OTHER, *nothing): 1}
    rows = map(tuple, np.vstack([sides, members]).T.tolist())
    columns = [len(_SIDES) * symbols.setdefault(row, len(symbols)) for row in rows]
    readers = [
        (side, frozenset().union(*(x for x, has in zip(graph.readers.values(), row) if has)))
        for side, *row in symbols
    ]
    return [
        np.array([starts, columns, sides], I32),
        graph.states(readers),
        np.array(graph.nodes, I32),
    ]


def sequence_of_classes(pattern: bytes) -> tuple[tuple[bytes, ...], bytes, bytes | None] | None:
    """See `class_sequence`. It raises `OpError` if a part is no such class."""
    tree = parse_pattern(pattern)
    tree = tree.body if isinstance(tree, Group) else tree
    match tree.parts if isinstance(tree, Chain) else [tree]:
        case [*leading, Repeat(body, 0 | 1 as least, None, False)]:
            return tuple(map(_members, leading + [body] * least)), _members(body), None
        case [*leading, Repeat(body, 0 | 1 as least, None, is_lazy), last]:
            classes = tuple(map(_members, leading + [body] * least))
            repeated, closing = _members(body), _members(last)
            # A lazy repetition ends at the first member of the closing class.
            apart = repeated.translate(None, closing)
            return (classes, apart, closing) if is_lazy or apart == repeated else None
        case parts:
            return tuple(map(_members, parts)), b"", None


def _members(tree: Tree) -> bytes:
    if not isinstance(tree, Characters) or any(128 < x < CODE_POINTS for x in _edges(tree)):
        raise OpError("it is no class that treats all characters beyond ASCII alike")
    return bytes(np.flatnonzero(np.searchsorted(_edges(tree), range(129), "right") % 2).tolist())


def single_characters(pattern: bytes) -> tuple[Array, Array] | None:
    """For a pattern such as `(a|[b-d]+)`: which code points it matches, and which it repeats."""
    found = np.zeros((2, CODE_POINTS), BOOL)
    for branch in _branches(pattern):
        match branch:
            case (Characters() as characters) | Repeat(Characters() as characters, 1, None, False):
                for start, end in batched(_edges(characters), 2, strict=True):
                    found[: 1 + (branch is not characters), start:end] = True
            case _:
                return None
    return found[0], found[1]


def is_whole_delimiter(pattern: bytes) -> bool:
    """Whether the first group of a pattern is all of each match, and is never empty."""
    return not any(map(may_be_empty, _branches(pattern)))


def _branches(pattern: bytes) -> list[Tree]:
    """The choices of a pattern that is one group. Any other is given as one that may be empty."""
    with suppress(OpError):
        match parse_pattern(pattern):
            case Group(body):
                return body.branches if isinstance(body, Choice) else [body]
    return [Chain([])]


class _Graph:
    """Node 0 ends a match, and the last one starts it."""

    def __init__(self, groups: Collection[int]) -> None:
        self.groups, self.nodes = groups, [(_END, 0, 0)]
        self.readers = defaultdict[Characters, set[int]](set)
        self.places: dict[int, str] = {}
        self.branch_ends: set[Characters] = set()

    def node(self, kind: int, first: int, second: int = 0) -> int:
        if len(self.nodes) == _MOST_NODES:
            raise OpError("the pattern is too long")
        self.nodes.append((kind, first, second))
        return len(self.nodes) - 1

    def add(self, tree: Tree, then: int) -> int:
        """The node that matches `tree`, and goes on at `then`."""
        match tree:
            case Characters():
                self.readers[tree].add(then := self.node(_CHARACTER, then))
            case Place(name):
                self.places[then := self.node(_FORK, then, then)] = name
            case Chain(parts):
                for part in reversed(parts):
                    then = self.add(part, then)
            case Choice(branches):
                for last in branches:
                    while isinstance(last, Chain) and last.parts:
                        last = last.parts[-1]
                    if isinstance(last, Characters):
                        self.branch_ends.add(last)
                *earlier, then = [self.add(branch, then) for branch in branches]
                for first in reversed(earlier):
                    then = self.node(_FORK, first, then)
            case Group(body, number) if number in self.groups:
                end = self.node(_SAVE + 2 * number + 1, then)
                then = self.node(_SAVE + 2 * number, self.add(body, end))
            case Group(body):
                then = self.add(body, then)
            case Repeat(body, least, most, is_lazy):
                after = then
                for _ in range(1 if most is None else most - least):
                    fork = self.node(_FORK, 0)
                    more = self.add(body, fork if most is None else then)
                    self.nodes[fork] = (_FORK, after, more) if is_lazy else (_FORK, more, after)
                    then = fork
                for _ in range(least):
                    then = self.add(body, then)
        return then

    def states(self, symbols: list[tuple[int, frozenset[int]]]) -> Array:
        """`symbols` has the side that each symbol makes, and the nodes that read it."""
        sources, reading = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        for node, (kind, first, second) in enumerate(self.nodes[1:], 1):
            for target in {first, second} if kind == _FORK else {first}:
                (reading if kind == _CHARACTER else sources)[target].append(node)
        numbers, found, work = {frozenset[int](): 0}, [frozenset[int]()], 0

        @cache
        def state(read: frozenset[int], before: int, after: int) -> int:
            nonlocal work
            live, unread = {0, *read}, [0, *read]
            while unread:
                for node in sources[unread.pop()]:
                    if node not in live and _holds(self.places.get(node), before, after):
                        live.add(node)
                        unread.append(node)
            work += len(live)
            if numbers.setdefault(nodes := frozenset(live), len(found)) == len(found):
                found.append(nodes)
            return numbers[nodes]

        # A state is left only by the symbols of the sides that it was found to have before it.
        moves = defaultdict[int, list[int]](lambda: [0] * (len(_SIDES) * len(symbols)))
        befores = _SIDES if self.places else [_OTHER] * len(_SIDES)
        waiting, seen = [(0, _EDGE)], set[tuple[int, int]]()
        while waiting:
            number, side = waiting.pop()
            entering = frozenset(node for target in found[number] for node in reading[target])
            for k, (after, readers) in enumerate(symbols):
                if after == side:
                    read = entering & readers
                    following = [state(read, before, after) for before in befores]
                    moves[number][len(_SIDES) * k : len(_SIDES) * (k + 1)] = following
                    new = {x for x in zip(following, befores) if x[1] != _EDGE} - seen
                    seen |= new
                    waiting += sorted(new)
                    work += 20
            work += len(entering) + len(self.nodes) // 32
            if work > _MOST_WORK:
                raise OpError("the pattern has too many states")
        bits = np.zeros((len(found), -(-len(self.nodes) // 32) * 32), BOOL)
        for row, live in zip(bits, found):
            row[[*live]] = True
        words = np.packbits(bits, 1, bitorder="little").view("<i4")
        table = np.array([moves[number] for number in range(len(found))], I32)
        return np.hstack([words, table * (words.shape[1] + table.shape[1]) + words.shape[1]])


def _holds(place: str | None, before: int, after: int) -> bool:
    match place:
        case r"\A" | r"\z":
            return (before if place == r"\A" else after) == _EDGE
        case "^" | "$":
            return (before if place == "^" else after) in (_EDGE, _NEWLINE)
        case r"\b" | r"\B":
            return ((before == _WORD) != (after == _WORD)) == (place == r"\b")
    return True


def _runs(classes: list[Characters]) -> tuple[Array, Array]:
    """Where the runs of code points that no class tells apart start, and each class's members.

    The last run stands for the overlong and too large sequences that look like UTF-8. RE2 lets a
    class match those if it has all characters beyond ASCII.
    """
    edges = [*map(_edges, classes)]
    starts = np.array(sorted({*range(129), CODE_POINTS}.union(*edges)))
    members = np.array([np.searchsorted(x, starts, "right") % 2 for x in edges], BOOL)
    members = members.reshape(-1, len(starts))
    members[:, -1] = members[:, 128:-1].all(1)
    return starts, members


def _merging_changes(starts: Array, members: Array) -> bool:
    """Whether RE2 may gain members by merging these classes, which end the branches of choices.

    It then reads `[Kk]` as `(?i)k`, with the Kelvin sign, and the whole may match malformed text.
    """
    for pair in b"Kk", b"Ss":
        is_inside = np.isin(starts, [*pair])
        if members[~members[:, ~is_inside].any(1)][:, is_inside].any(0).all():
            return True
    return bool(members[~members[:, -1], 128:-1].any(0).all())


@cache
def _edges(characters: Characters) -> list[int]:
    """The code points at which membership changes, in order."""
    if characters.properties or characters.ignores_case:  # only RE2 knows its tables
        is_ascii = not characters.properties and all(x < 128 for _, x in characters.ranges)
        text, starts = _characters_below(_PAST_ASCII_FOLDS if is_ascii else CODE_POINTS)
        runs = re2.finditer(f"{characters.spelled()}+".encode(), text)
        places = np.searchsorted(starts, [place for run in runs for place in run.span()])
        return [CODE_POINTS if x == len(starts) else x for x in places.tolist()]
    edges: list[int] = []
    for first, last in sorted(characters.ranges):
        if edges and first <= edges[-1]:
            edges[-1] = max(edges[-1], last + 1)
        else:
            edges += first, last + 1
    return sorted({0, CODE_POINTS} ^ {*edges}) if characters.is_negated else edges


@cache
def _characters_below(count: int) -> tuple[bytes, Array]:
    """Their UTF-8, and where each starts in it."""
    text = np.arange(count, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    encoded = text.encode(errors="surrogatepass")
    return encoded, np.flatnonzero(np.frombuffer(encoded, U8) & 0xC0 != 0x80)
