"""TensorFlow's 64-bit fingerprints of integers and of crosses."""

from mo_ext.ir import I64, Fact, Value

from ..core.elementwise import Elementwise


class DecimalBucket(Elementwise):
    """Fingerprint64 of each integer's decimal spelling, modulo the int64 `buckets`, if given.

    The number of buckets is a port, so that columns which differ in it can share one hash.
    """

    x: Value
    buckets: Value | None

    def infer(self) -> Fact:
        self.require(self.x.is_integer, "it takes integers")
        bounds = (0, self.buckets.bounds[1] - 1) if self.buckets else None
        return Fact(I64, self.broadcast_shape(), bounds)


class WordFingerprint(Elementwise):
    """Fingerprint64 of the four lowest bytes of each integer."""

    x: Value

    def infer(self) -> Fact:
        return Fact(I64, self.x.shape)


class CrossBucket(Elementwise):
    """FingerprintCat64 of `seed` and each int64 feature in turn, modulo `buckets`, if given."""

    seed: Value
    features: tuple[Value, ...]
    buckets: Value | None

    def infer(self) -> Fact:
        bounds = (0, self.buckets.bounds[1] - 1) if self.buckets else None
        return Fact(I64, self.broadcast_shape(), bounds)
