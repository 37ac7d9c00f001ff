"""Shares the work of one step among the process's helper threads.

The caller starts at once and never waits for a helper to wake: it takes whatever is left. Each
thread begins with its own share, so the same rows tend to stay on one core from step to step.
"""

import ctypes
import os
import threading
from functools import cache

import numpy as np

from .compiling import entry_point, inline, subroutine
from .native import (
    atomic_add,
    atomic_read,
    atomic_swap,
    c_function,
    call,
    call_raises,
    pause,
)
from .spans import Span, on_stack
from .steps import Step, Worker
from .structs import Struct, Words, address_of, struct_at

_acquire = c_function("PyThread_acquire_lock", 2)
_acquire_within = c_function("PyThread_acquire_lock_timed", 3)
_release = c_function("PyThread_release_lock", 1)
_read_clock = c_function("PyTime_PerfCounterRaw", 1)

_LEAST_SHARED_NS = 6_000  # handing work over costs about a microsecond
_PIECE_NS = 1_500
_MOST_PIECES_EACH = 16
# How long an idle helper spins before it sleeps, in pauses of some 20 ns.
_SPINS_IN_CALL, _SPINS_BETWEEN_CALLS = 25_000, 3_000
# A helper that takes this long to finish, and longer than the caller worked, has lost its core.
_LONG_WAIT_NS = 200_000
_NAP_US = 50
# The helpers rest once such waits have cost more time than they have saved of late.
_MOST_SAVED_NS = 30_000_000
_REST_PER_WAIT, _LONGEST_REST_NS = 8, 50_000_000
_LINE = 16  # words that keep two counters out of each other's cache lines
_IS_TAKEN, _OPEN_JOB, _HELPERS_IN, _CALLS = range(0, 4 * _LINE, _LINE)


class Pool(Struct):
    flags: Span[int]
    next_pieces: Span[int]
    is_asleep: Span[int]
    locks: Span[int]
    jobs: int
    saved: int
    rests_until: int
    # The job that is open.
    function: int
    step: Step
    count: int
    pieces_each: int
    threads: int
    has_failed: int


_POOL = Pool.kind


@inline
def _work(pool: Pool, number: int) -> int:
    """Returns how many pieces this thread did."""
    threads, each, done = pool.threads, pool.pieces_each, 0
    for turn in range(threads):
        owner = (number + turn) % threads
        while True:
            own = atomic_add(pool.next_pieces, owner * _LINE, 1)
            if own >= each:
                break
            piece, pieces = owner * each + own, threads * each
            start, stop = pool.count * piece // pieces, pool.count * (piece + 1) // pieces
            if start < stop and call_raises(pool.function, (pool.step, start, stop)):
                pool.has_failed = 1
                return done
            done += 1
    return done


@inline
def _now() -> int:
    nanoseconds = on_stack(1, np.int64)
    _read_clock(nanoseconds.address)
    return nanoseconds[0]  # type: ignore[no-any-return]


@inline
def _lose(pool: Pool, nanoseconds: int) -> None:
    pool.saved -= nanoseconds
    if pool.saved < 0:
        pool.rests_until = _now() + min(-pool.saved * _REST_PER_WAIT, _LONGEST_REST_NS)
        pool.saved = 0


@inline
def _wake(pool: Pool, number: int) -> None:
    start = _now()
    _release(pool.locks[number])
    lost = _now() - start
    if lost > _LONG_WAIT_NS:  # the helper took this very core
        _lose(pool, lost)


@inline
def _wait_for_helpers(pool: Pool, start: int, has_had_help: bool) -> None:
    done = now = _now()
    if has_had_help:  # for about as long as the caller worked
        pool.saved = min(pool.saved + done - start, _MOST_SAVED_NS)
    patience = done + max(_LONG_WAIT_NS, (done - start) // 2)
    while atomic_read(pool.flags, _HELPERS_IN):
        if now < patience:
            pause()
        else:
            _acquire_within(pool.locks[0], _NAP_US, 0)  # which frees this core for the helper
        now = _now()
    if now > patience:
        _lose(pool, now - done)


@subroutine
def _shared(step: Step, function: int, count: int, nanoseconds: int) -> bool:
    """Whether the threads together did all of the work."""
    worker = step.worker
    pool = struct_at(worker.pool, _POOL)
    flags = pool.flags
    free_cores = len(pool.locks) + 1 - atomic_read(flags, _CALLS)
    threads = min(worker.threads, free_cores, count, 2 * nanoseconds // _LEAST_SHARED_NS)
    start = _now() if threads > 1 else 0
    if threads < 2 or start < pool.rests_until or atomic_swap(flags, _IS_TAKEN, 1):
        return False
    pool.function, pool.step, pool.count, pool.threads = function, step, count, threads
    pool.pieces_each = max(1, min(nanoseconds // _PIECE_NS // threads // 4, _MOST_PIECES_EACH))
    pool.has_failed, worker.is_parallel = 0, 1
    for number in range(threads):
        pool.next_pieces[number * _LINE] = 0
    pool.jobs += 1
    atomic_swap(flags, _OPEN_JOB, pool.jobs)
    for number in range(1, threads):
        if atomic_read(pool.is_asleep, number) and atomic_swap(pool.is_asleep, number, 0):
            _wake(pool, number)
    own_pieces = _work(pool, 0)
    atomic_swap(flags, _OPEN_JOB, 0)
    _wait_for_helpers(pool, start, own_pieces < threads * pool.pieces_each)
    is_done, worker.is_parallel = not pool.has_failed, 0
    atomic_swap(flags, _IS_TAKEN, 0)
    return is_done


@inline
def parallel(step: Step, function: int, count: int, nanoseconds: int) -> None:
    """Call the task at address `function` on ranges that cover `0..count`.

    `nanoseconds` is a guess at the whole time on one thread. If any range raises, the task is
    called again on the whole range, so it must be repeatable, and the first error is reported.
    """
    whole, time = np.int64(count), np.int64(nanoseconds)
    if time >= _LEAST_SHARED_NS and _shared(step, function, whole, time):  # type: ignore[arg-type]
        return
    if whole:
        call(function, (step, np.int64(0), whole))


@inline
def count_call(worker: Worker, change: int) -> None:
    """Each running call takes a core from the helpers."""
    atomic_add(struct_at(worker.pool, _POOL).flags, _CALLS, change)


def _help(address: int, number: int) -> None:
    pool = struct_at(address, _POOL)
    flags, last_job, spins = pool.flags, 0, 0
    while address_of(pool):
        job = atomic_read(flags, _OPEN_JOB)
        if job and job != last_job:
            last_job = job
            atomic_add(flags, _HELPERS_IN, 1)
            if atomic_read(flags, _OPEN_JOB) == job and number < pool.threads:
                _work(pool, number)
                spins = 0
            atomic_add(flags, _HELPERS_IN, -1)
        elif spins < _SPINS_BETWEEN_CALLS or (
            spins < _SPINS_IN_CALL and atomic_read(flags, _CALLS) == 1
        ):
            spins += 1
            pause()
        else:
            atomic_swap(pool.is_asleep, number, 1)
            _acquire(pool.locks[number], 1)
            spins = 0


_helper = entry_point(_help, nogil=True)
_starting = threading.Lock()


class _Helpers:
    def __init__(self, cores: int) -> None:
        new_lock = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThread_allocate_lock", ctypes.pythonapi))
        self.words, self.cores, self.threads = Words(), cores, 1
        self.address = self.words.struct(
            Pool,
            flags=[0] * (4 * _LINE),
            next_pieces=[0] * (cores * _LINE),
            is_asleep=[0] * cores,
            locks=[new_lock() for _ in range(cores)],
        )

    def start(self, threads: int) -> None:
        while self.threads < min(threads, self.cores):
            arguments = _helper.callable, self.address, self.threads
            threading.Thread(target=self._run, args=arguments, name="mo_ext", daemon=True).start()
            self.threads += 1

    def _run(self, function: object, *arguments: int) -> None:
        function(*arguments)  # type: ignore[operator]  # `self` keeps the pool's memory alive


@cache
def _helpers(process: int) -> _Helpers:
    return _Helpers(os.process_cpu_count() or 1)


def pool_with(threads: int) -> int:
    """The address of this process's pool, with helpers for calls on that many threads."""
    with _starting:
        helpers = _helpers(os.getpid())  # a forked child has none of its parent's threads
        helpers.start(threads)
    return helpers.address
