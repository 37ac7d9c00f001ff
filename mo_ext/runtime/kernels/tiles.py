"""Runs the last steps of a plan on tiles of the batch's rows.

Each tile goes through all of those steps on one thread, in a *lane*: a copy of the steps with its
own memory. Threads then meet once, not after each step, and a tile's tensors stay in one cache.
If anything goes wrong in a tile, the steps run on the whole batch, which gives the right error.
"""

from collections.abc import Sequence

import numpy as np

from mo_ext.limits import KEPT_CALL_BYTES, MAX_CALL_BYTES

from ..jit.compiling import inline, subroutine
from ..jit.memory import allocate, new_text, release, rewind
from ..jit.native import atomic_add, atomic_swap, call, call_raises, pause
from ..jit.spans import TEXT, Span, copy, recast, span
from ..jit.steps import Rejected, Step, Tensor, integers, kernel, raw_bytes, task
from ..jit.structs import address_of, struct_at
from ..jit.threads import parallel
from ..plan.binding import I64, STRING, Array, Call, Register, require
from .control import view
from .strings.writing import total_length

MOST_LANES = 16
ROW_GROUP = 6  # as the matrix product takes them
FEWEST_ROWS, MOST_ROWS = 24, 256  # of a tile
LEAST_SHARED_NS = 20_000

_STEP = Step.kind
_TASK, _TILE_TASK, _ROOM_TASK, _LANES, _ROWS_END, _COUNTS_END, _GIVEN_END = range(7)
_NS_PER_ROW, _GROUP, _FEWEST, _MOST, _LEAST_NS, _IS_TEXT = range(7, 13)
_BATCH, _TILES, _DONE, _HAS_ROOM = range(4)


@inline
def _first_row(step: Step, tile: int) -> int:
    rows, tiles, group = step.state[_BATCH], step.state[_TILES], step.arguments[_GROUP]
    return rows if tile == tiles else -(-(rows // group) * tile // tiles) * group


@subroutine
def _enter(step: Step, lane: Step, first: int, rows: int) -> None:
    batch, options = step.state[_BATCH], step.arguments
    for k in range(options[_GIVEN_END]):
        x, y = step.inputs[k], lane.inputs[k]
        copy(y.shape, x.shape)
        view(y, x)
        if k < options[_ROWS_END]:
            width = x.size // batch
            y.shape[0], y.size = rows, rows * width
            y.address = x.address + first * width * x.item_size
        elif k < options[_COUNTS_END]:
            y.address = new_text(lane, x.size * x.item_size).address
            copy(raw_bytes(y), raw_bytes(x))
            count = integers(x)[0]
            count = count if count < 0 else count // batch * rows
            if x.item_size == 4:
                recast(raw_bytes(y), np.int32)[0] = count
            else:
                recast(raw_bytes(y), np.int64)[0] = count


@inline
def _outputs(step: Step) -> Span[Tensor]:
    return step.inputs[step.arguments[_GIVEN_END] :]


@task
def _make_room(step: Step, address: int, rows: int) -> None:
    """The first tile to finish tells the outputs' shapes."""
    pieces, batch = _outputs(struct_at(address, _STEP)), step.state[_BATCH]
    for k in range(len(pieces)):
        piece, y = pieces[k], _outputs(step)[k]
        if not step.state[_HAS_ROOM]:
            copy(y.shape, piece.shape)
            y.shape[0] = piece.shape[0] // rows * batch
            allocate(step, y)
        if piece.shape[0] * batch != y.shape[0] * rows or piece.size * batch != y.size * rows:
            raise Rejected("")
    step.state[_HAS_ROOM] = 1


@subroutine
def _deliver(step: Step, piece: Tensor, y: Tensor, first: int, is_text: int) -> None:
    target = raw_bytes(y)[y.size // step.state[_BATCH] * first * y.item_size :]
    copy(target, raw_bytes(piece))
    texts = span(target.address, piece.size if is_text else 0, TEXT)
    room = new_text(step, total_length(texts))
    for k in range(len(texts)):
        copy(room, texts[k])
        texts[k], room = room[: len(texts[k])], room[len(texts[k]) :]


@task
def _run_tile(lane: Step, caller: int, tile: int) -> None:
    step, worker = struct_at(caller, _STEP), lane.worker
    first = _first_row(step, tile)
    rows = _first_row(step, tile + 1) - first
    rewind(worker, worker.strings)
    _enter(step, lane, first, rows)
    worker.following = lane.following
    while worker.following:
        own = struct_at(worker.following, _STEP)
        worker.following = own.following
        rewind(worker, worker.temporaries)
        call(own.kernel, (own,))
    while atomic_swap(step.worker.lock, 0, 1):
        pause()
    has_failed = call_raises(step.arguments[_ROOM_TASK], (step, address_of(lane), rows))
    atomic_swap(step.worker.lock, 0, 0)
    if has_failed:
        raise Rejected("")
    for k in range(len(_outputs(step))):
        _deliver(step, _outputs(lane)[k], _outputs(step)[k], first, step.arguments[_IS_TEXT + k])


@task
def _run_tiles(step: Step, start: int, stop: int) -> None:
    """Two words of the table are a lane's first step, and whether it is in use."""
    worker, options = step.worker, step.arguments
    if not worker.is_parallel and step.state[_BATCH] < 2 * options[_MOST]:
        return  # no helper is free, and the whole batch fits the cache
    table, at = span(options[_LANES], 2 * MOST_LANES, np.int64), 0
    # The caller's own tiles come first, so each thread tends to keep its lane.
    for turn in range(MOST_LANES):
        at = 2 * ((turn + start * worker.threads // step.state[_TILES]) % MOST_LANES)
        if table[at] and not atomic_swap(table, at + 1, 1):
            break
    else:
        return
    lane = struct_at(table[at], _STEP)
    others = MAX_CALL_BYTES - (MAX_CALL_BYTES - worker.held_bytes) // worker.threads
    lane.worker.held_bytes += others  # so that all lanes together keep to the call's limit
    for tile in range(start, stop):
        if call_raises(options[_TILE_TASK], (lane, address_of(step), tile)):
            break
        atomic_add(step.state, _DONE, 1)
    lane.worker.held_bytes -= others
    if lane.worker.held_bytes > KEPT_CALL_BYTES // MOST_LANES:
        release(lane.worker)
    atomic_swap(table, at + 1, 0)


@inline
def _can_be_cut(step: Step, batch: int) -> bool:
    for k in range(step.arguments[_COUNTS_END]):
        x = step.inputs[k]
        if not x.size:
            return False
        if k < step.arguments[_ROWS_END]:
            if x.shape[0] != batch:
                return False
        elif integers(x)[0] != -1 and (integers(x)[0] < 0 or integers(x)[0] % batch):
            return False
    return True


@kernel
def _by_tiles(step: Step) -> None:
    options, state, threads = step.arguments, step.state, step.worker.threads
    batch = step.inputs[0].shape[0]
    time = batch * options[_NS_PER_ROW]
    if batch < max(threads, 2) * options[_FEWEST] or time < options[_LEAST_NS]:
        return
    if not _can_be_cut(step, batch):
        return
    tiles = min(threads * -(-batch // (threads * options[_MOST])), batch // options[_FEWEST])
    state[_BATCH], state[_TILES], state[_DONE], state[_HAS_ROOM] = batch, tiles, 0, 0
    parallel(step, options[_TASK], tiles, time)
    if state[_DONE] == tiles:
        step.worker.following = 0


def lane_table() -> Array:
    return np.zeros((MOST_LANES, 2), I64)


def by_tiles(
    rows: Sequence[Register],
    counts: Sequence[Register],
    whole: Sequence[Register],
    outputs: Sequence[Register],
    nanoseconds: int,
    lanes: Array,
) -> Call:
    """A step to put before the last ones, which read the first three lists and make the fourth.

    `nanoseconds` is a guess at their time for one row.
    """
    require(rows, all(x.rank for x in (*rows, *outputs)), all(x.is_index for x in counts))
    given = [*rows, *counts, *whole]
    require(len(set(given)) == len(given), not any(x.stored for x in given))
    ends = len(rows), len(rows) + len(counts), len(given)
    sizes = ROW_GROUP, FEWEST_ROWS, MOST_ROWS, LEAST_SHARED_NS
    arguments = _run_tiles, _run_tile, _make_room, lanes.ctypes.data, *ends, nanoseconds, *sizes
    texts = (x.dtype == STRING for x in outputs)
    return Call(_by_tiles, [*given, *outputs], [*arguments, *texts], 4)
