"""Fourier transforms along the last one to three axes."""

from collections.abc import Callable, Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I64, Value, dims

from ...extractor import Handle, extractor
from .complex_numbers import Complex, require_complex


def _last_axes(x: Value, count: int) -> tuple[int, ...]:
    if x.rank < count:
        raise OpError(f"the input needs at least {count} axes")
    return tuple(range(x.rank - count, x.rank))


def _lengths(lengths: Value, count: int) -> list[Value]:
    if lengths.rank != 1 or dims.differ(lengths.shape[0], count):
        raise OpError(f"it needs {count} lengths")
    ops.check(lengths < 1, "a length of the transform is not positive")
    return [ops.maximum(ops.cast(lengths[k], I64), 1) for k in range(count)]


def _cropped(x: Value, axes: Sequence[int], lengths: Sequence[Value]) -> Value:
    """The start of each axis. One that is too short raises, and is filled up."""
    for axis, length in zip(axes, lengths):
        missing = ops.maximum(length - ops.size(x, axis), 0)
        if not missing.is_always(0):
            ops.check(missing > 0, "the input is shorter than the transform")
            after = [missing if other == axis else 0 for other in range(x.rank)]
            x = ops.pad(x, [0] * x.rank, after)
        x = ops.slice_axis(x, axis, 0, length)
        x = ops.reshape(x, [length if k == axis else n for k, n in enumerate(ops.sizes(x))])
    return x


def _paired(z: Complex) -> Value:
    return ops.stack([z.real, z.imag], -1)


def _unpaired(pairs: Value) -> Complex:
    return Complex(pairs[..., 0], pairs[..., 1])


def _real_forward(count: int) -> Callable[..., Complex]:
    def extract(x: Value, lengths: Value) -> Complex:
        axes = _last_axes(x, count)
        return _unpaired(ops.RDFT(_cropped(x, axes, _lengths(lengths, count)), axes))

    return extract


def _real_inverse(count: int) -> Callable[..., Value]:
    def extract(spectrum: Handle, lengths: Value) -> Value:
        z = require_complex(spectrum)
        axes, wanted = _last_axes(z.real, count), _lengths(lengths, count)
        pairs = _cropped(_paired(z), axes, [*wanted[:-1], wanted[-1] // 2 + 1])
        return ops.IRDFT(pairs, ops.vector(wanted), axes)

    return extract


def _complex(count: int, inverse: bool) -> Callable[..., Complex]:
    def extract(signal: Handle) -> Complex:
        z = require_complex(signal)
        return _unpaired(ops.DFT(_paired(z), _last_axes(z.real, count), inverse))

    return extract


TRANSFORMS = [
    made
    for count, suffix in ((1, ""), (2, "2D"), (3, "3D"))
    for made in (
        extractor(f"RFFT{suffix}", irrelevant=["Treal", "Tcomplex"])(_real_forward(count)),
        extractor(f"IRFFT{suffix}", irrelevant=["Treal", "Tcomplex"])(_real_inverse(count)),
        extractor(f"FFT{suffix}", irrelevant=["Tcomplex"])(_complex(count, inverse=False)),
        extractor(f"IFFT{suffix}", irrelevant=["Tcomplex"])(_complex(count, inverse=True)),
    )
]
