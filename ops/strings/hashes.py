"""TensorFlow's hashes of strings."""

from mo_ext.ir import I64, STRING, U8, Fact, Op, Value

from ..core.elementwise import Elementwise


class StringFingerprint(Elementwise):
    """All 64 bits of each string's Fingerprint64."""

    x: Value

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        return Fact(I64, self.x.shape)


class StringHash(Elementwise):
    """Some hash of each string, modulo the number of buckets."""

    x: Value
    buckets: int

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        self.require(self.buckets > 0, "the number of buckets must be positive")
        return Fact(I64, self.x.shape, (0, self.buckets - 1) if self.buckets <= 2**63 else None)


class FingerprintBucket(StringHash):
    """TensorFlow's StringToHashBucketFast."""


class MurmurBucket(StringHash):
    """TensorFlow's StringToHashBucket."""


class SipBucket(StringHash):
    """TensorFlow's StringToHashBucketStrong, which is SipHash-2-4."""

    secret: tuple[int, int]


class RowFingerprint(Op):
    """TensorFlow's Fingerprint: eight bytes for each slice along the first axis."""

    x: Value

    def infer(self) -> Fact:
        self.require(self.x.rank, "it takes no scalar")
        return Fact(U8, (self.x.shape[0], 8))
