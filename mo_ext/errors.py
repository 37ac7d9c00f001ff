"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager

CHECK_PREFIX = "mo-convert check: "
"""Starts the name of the layer by which an IR raises."""


class ConversionError(Exception):
    """The model cannot be converted. The message names the cause and any remedy."""


class UsageError(ConversionError):
    """The options are malformed or contradict each other."""


class OpError(ConversionError):
    """An op cannot take its inputs. It states the problem only; the caller adds the node."""


class ShapeError(OpError):
    """The sizes of an op's inputs contradict each other."""


class NeedsLoad(ConversionError):
    """OpenVINO's layers cannot give TensorFlow's answer at a node, so only `mo_ext.load` can."""

    def __init__(self, node: str, reason: str) -> None:
        super().__init__(node, reason)
        self.node = node
        self.reason = reason

    def __str__(self) -> str:
        return printable(f"Node '{self.node}' cannot run on OpenVINO alone: {self.reason}.")


class VerificationError(ConversionError):
    """The IR's answers differ from TensorFlow's, or none could be compared."""


class InferenceError(RuntimeError):
    """A converted model cannot be loaded, or rejects the inputs that it was called with."""


@contextmanager
def naming_the_node() -> Iterator[None]:
    """Explain an unforeseen exception, if it has a note that says which node was at work.

    No op checks for every input that TensorFlow would never give it.
    """
    try:
        yield
    except (ConversionError, MemoryError):
        raise
    except Exception as error:
        if not (notes := getattr(error, "__notes__", None)):
            raise
        message = (
            f"{notes[0]} cannot take its inputs and attributes ({error!r:.200}).\n"
            "If TensorFlow runs this graph, that is a fault in mo-convert. --verbose shows where."
        )
        raise ConversionError(printable(message)) from error


def printable(text: str) -> str:
    """Spell out control characters, so that text from a model cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """`printable`, with line breaks spelled out too."""
    return printable(text).replace("\n", "\\n")
