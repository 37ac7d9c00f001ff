import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.testing import assert_converts, convert_function

raw = tf.raw_ops
RNG = np.random.default_rng(0)


def parts(z):
    return tf.math.real(z), tf.math.imag(z)


@pytest.mark.parametrize(("suffix", "lengths"), [("", [7]), ("2D", [4, 8]), ("3D", [3, 5, 6])])
def test_transforms(suffix, lengths):
    def transformed(x):
        rfft, irfft, fft, ifft = (
            getattr(raw, n + suffix) for n in ("RFFT", "IRFFT", "FFT", "IFFT")
        )
        spectrum, z = rfft(input=x, fft_length=lengths), tf.complex(x, x * x)
        back = irfft(input=spectrum * spectrum, fft_length=lengths)
        return parts(spectrum), back, parts(fft(input=z)), parts(ifft(input=z))

    assert_converts(transformed, x=RNG.standard_normal((2, 3, 5, 8), "float32"))


def test_transform_of_run_time_length():
    def transformed(x):
        spectrum = tf.signal.rfft(x)
        return tf.abs(spectrum), tf.signal.irfft(spectrum)

    model = convert_function(transformed, x=tf.TensorSpec([None, None]))

    for shape in ((2, 8), (3, 11), (0, 8), (1, 16)):
        model.assert_matches_tensorflow(x=RNG.standard_normal(shape))


def test_complex_arithmetic():
    def computed(x, y):
        z = tf.complex(x, y)
        mixed = tf.math.conj(z) * (1 + 2j) / tf.exp(z) - tf.cast(x, tf.complex64)
        moved = tf.transpose(tf.stack([mixed, tf.square(z)])[:, 1:], conjugate=True)
        return parts(moved), tf.math.angle(z), tf.abs(z), tf.shape(moved), tf.cast(z, tf.float32)

    assert_converts(computed, x=[0.0, -1.0, 2.0, -3.0], y=[0.0, 0.0, -1.0, 0.5])


def test_mel_cepstrum_of_audio():
    def features(audio):
        spectrum = tf.signal.stft(audio, frame_length=50, frame_step=20)
        mel = tf.abs(spectrum) @ tf.signal.linear_to_mel_weight_matrix(8, 33)
        cepstrum = tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-3))
        return cepstrum, tf.signal.inverse_stft(spectrum, 50, 20)

    assert_converts(features, 1e-4, audio=RNG.standard_normal((2, 200), "float32"))


def test_other_ops_refuse_complex_tensors():
    with pytest.raises(ConversionError, match=r"Tanh.*complex"):
        convert_function(lambda x: tf.abs(tf.tanh(tf.complex(x, x))), x=tf.TensorSpec([2]))


def test_transforms_of_no_signals():
    def transformed(x):
        spectrum = tf.signal.rfft(x, [8])
        return tf.signal.irfft(spectrum, [8]), tf.abs(tf.signal.fft(spectrum))

    assert_converts(transformed, x=np.zeros((0, 8), "float32"))


def test_a_real_exponent_that_overflows_has_no_imaginary_part():
    assert_converts(lambda x: parts(tf.exp(tf.complex(x, x * 0))), x=np.float32([200, 1]))
