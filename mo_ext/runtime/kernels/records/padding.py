"""Fills what a record leaves of a row."""

from ...jit.compiling import subroutine
from ...jit.spans import Span, copy


@subroutine
def pad(room: Span[int], default: Span[int]) -> None:
    """Fill bytes with whole copies of others, doubling how many are copied at a time."""
    done = len(default) if len(room) else 0
    copy(room, default[:done])
    while done < len(room):
        copy(room[done:], room[: min(done, len(room) - done)])
        done *= 2
