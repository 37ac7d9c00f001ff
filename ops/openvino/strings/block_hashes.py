"""The hashes that TensorFlow computes eight bytes at a time: SipHash-2-4 and its Murmur variant."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from mo_ext.ir import I32, Value, lowering

from ...control.loops import while_loop
from ...core.constants import const
from ...core.elementwise import cast, where
from ...core.movement import broadcast_to
from ...core.reductions import reduce_any
from ...core.shapes import expand_dims, reshape, shape_of
from ...strings.hashes import MurmurBucket, SipBucket, StringHash
from ..hashing import MURMUR_FACTOR, mix_bits, scramble
from ..words import Words
from .spans import Spans, unpack

_State = Sequence[Words]

_MURMUR_SEED = 0xDECAFCAFFE
_SIP_SEEDS = [int.from_bytes(text) for text in (b"somepseu", b"dorandom", b"lygenera", b"tedbytes")]


def _block(spans: Spans, offset: Value) -> Words:
    """Eight bytes of each string, the first lowest, with zeros beyond its end."""
    places = expand_dims(spans.begins + offset, 1) + np.arange(8)
    data = where(places < expand_dims(spans.ends, 1), spans.bytes_at(places), 0)
    shifted = data * 256 ** (np.arange(8) % 4)
    low, high = (reduce(operator.or_, (shifted[:, at + k] for k in range(4))) for at in (0, 4))
    return Words(low, high)


def _absorb(spans: Spans, state: _State, step: Callable[[_State, Words, Value], _State]) -> _State:
    """`step(state, block, bytes left)` for each whole block of each string, and for its rest."""

    def paired(halves: Sequence[Value]) -> _State:
        return list(map(Words, halves[::2], halves[1::2]))

    def body(offset: Value, *halves: Value) -> list[Value]:
        old, left = paired(halves), spans.lengths - offset
        new = [a.select(left >= 0, b) for a, b in zip(step(old, _block(spans, offset), left), old)]
        return [offset + 8, *(half for words in new for half in (words.low, words.high))]

    shape = shape_of(spans.begins)
    halves = [broadcast_to(half, shape) for words in state for half in (words.low, words.high)]
    _, *halves = while_loop(
        lambda offset, *_: reduce_any(spans.lengths >= offset), body, [const(0, I32), *halves]
    )
    return paired(halves)


def _sip_rounds(state: _State, count: int) -> _State:
    a, b, c, d = state
    for first, second in [(13, 16), (17, 21)] * count:
        a, c = a + b, c + d
        a, b, c, d = c, b.rotate_left(first) ^ a, a.rotate_left(32), d.rotate_left(second) ^ c
    return a, b, c, d


def _bucket(op: StringHash, digest: Words) -> Value:
    return reshape(digest.unsigned_mod(op.buckets).to_value(), shape_of(op.x))


@lowering(MurmurBucket)
def _murmur_bucket(op: MurmurBucket) -> Value:
    def step(state: _State, block: Words, left: Value) -> _State:
        absorbed = (state[0] ^ scramble(block).select(left >= 8, block)) * MURMUR_FACTOR
        return [absorbed.select(left > 0, state[0])]

    spans = unpack(op.x).flat()
    (state,) = _absorb(spans, [Words.of(spans.lengths) * MURMUR_FACTOR ^ _MURMUR_SEED], step)
    return _bucket(op, mix_bits(mix_bits(state) * MURMUR_FACTOR))


@lowering(SipBucket)
def _sip_bucket(op: SipBucket) -> Value:
    spans = unpack(op.x).flat()

    def step(state: _State, block: Words, left: Value) -> _State:
        length_byte = spans.lengths * cast(left < 8, I32) * 2**24
        block = Words(block.low, block.high | length_byte)
        a, b, c, d = _sip_rounds((*state[:3], state[3] ^ block), 2)
        return a ^ block, b, c, d

    seeds = [Words.of(seed ^ key) for seed, key in zip(_SIP_SEEDS, op.secret * 2)]
    a, b, c, d = _absorb(spans, seeds, step)
    return _bucket(op, reduce(Words.__xor__, _sip_rounds((a, b, c ^ 0xFF, d), 4)))
