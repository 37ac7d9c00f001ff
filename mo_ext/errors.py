"""The errors that users are meant to read."""


class ConversionError(Exception):
    """The model cannot be converted. The message names the cause and any remedy."""


class UsageError(ConversionError):
    """The options are malformed or contradict each other."""


class OpError(ConversionError):
    """An op cannot take its inputs. It states the problem only; the caller adds the node."""


class ShapeError(OpError):
    """The sizes of an op's inputs contradict each other."""


class VerificationError(ConversionError):
    """The IR's answers differ from TensorFlow's, or none could be compared."""


class InferenceError(RuntimeError):
    """A converted model cannot be loaded, or rejects the inputs that it was called with."""


def printable(text: str) -> str:
    """Spell out control characters, so that text from a model cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
