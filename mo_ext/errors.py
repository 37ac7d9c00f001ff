"""The errors that users are meant to read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

CHECK_PREFIX = "mo-convert check: "
"""Starts the name of the layer by which an IR raises."""
NAN_IN_CONVOLUTIONS = "NaN or an infinity enters convolutions"
"""The message of a check, and the name of its layer. `load` then runs layers that keep NaN."""
KEEPS_FLOAT32 = "checks/keeps its sources in float32"
"""Starts the name of a layer that only matters where OpenVINO may choose bf16."""

# Controls but the line feed, format characters, odd spaces, surrogates, private use and
# noncharacters. Names in an IR pass through it, so it cannot be `str.isprintable`, which differs
# from one Python to the next.
_UNPRINTABLE = (
    r"[\x00-\t\x0b-\x1f\x7f-\xa0\xad\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u1680\u180e"
    r"\u2000-\u200f\u2028-\u202f\u205f-\u206f\u3000\ud800-\uf8ff\ufdd0-\ufdef\ufeff\ufff0-\ufffb"
    r"\ufffe\uffff\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e00ff\U000f0000-\U0010ffff]"
)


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


class DataError(Exception):
    """A file of records cannot be read, scored or written. The message says where."""


@contextmanager
def naming_the_node() -> Iterator[None]:
    """Explain an unforeseen exception, if it has a note that says which node was at work.

    No op checks for every input that TensorFlow would never give it.
    """
    try:
        yield
    except ConversionError, MemoryError:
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
    if text.isascii() and text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """`printable`, with line breaks spelled out too."""
    return printable(text).replace("\n", "\\n")
