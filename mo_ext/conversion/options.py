"""The options of a conversion. Each is a keyword of `convert` and a flag of `mo-convert`."""

import os
from collections.abc import Callable, Mapping
from math import isfinite
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, NamedTuple

from mo_ext.errors import UsageError, printable


def switch(value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("True or False")
    return str(value).lower() == "true"


def _text(value: object) -> str:
    """Text in a flag's own syntax, of which Python may give a list of entries."""
    if isinstance(value, list | tuple):
        if all(isinstance(item, str | list | tuple) for item in value):
            return ",".join(map(_text, value))
        return f"[{','.join('?' if item is None else str(item) for item in value)}]"
    if not isinstance(value, str):
        raise ValueError("text or a list")
    return value


def _names(value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else list(value)
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError("names, separated by commas")
    return tuple(name.strip() for name in names)


def as_path(value: Any) -> Path:
    if not os.fspath(value):
        raise ValueError("a path")
    return Path(value).expanduser()


def _paths(value: Any) -> tuple[Path, ...]:
    return tuple(map(as_path, [value] if isinstance(value, str | os.PathLike) else value))


def _plugins(value: Any) -> tuple[str | ModuleType, ...]:
    if isinstance(value, str):
        return _names(value)
    given = [value] if isinstance(value, os.PathLike | ModuleType) else value
    spelled = (os.path.abspath(as_path(x)) if isinstance(x, os.PathLike) else x for x in given)
    return tuple(x if isinstance(x, ModuleType) else _names([x])[0] for x in spelled)


def reports(value: Any) -> tuple[Path, ...]:
    paths = _paths(value)
    if any(path.suffix.lower() not in (".json", ".html") for path in paths):
        raise ValueError("a file name that ends in .json or .html")
    return paths


def _count(value: object) -> int:
    if not str(value).isdecimal() or not 0 < int(str(value)) < 2**31:
        raise ValueError("a positive whole number")
    return int(str(value))


def _batch(value: object) -> int | range:
    """A size, or a capacity as in `..64`."""
    if str(value).startswith(".."):
        return range(_count(str(value)[2:]) + 1)
    return _count(value)


def _divisor(value: Any) -> float:
    try:
        number = float(value)
    except ValueError:
        number = 0
    if not number or not isfinite(number):
        raise ValueError("a number other than zero")
    return number


def one_of(*choices: str) -> Callable[[object], str]:
    def choose(value: object) -> str:
        if value not in choices:
            raise ValueError(" or ".join(choices))
        return str(value)

    return choose


class Flag(NamedTuple):
    """How an option is given. `parse` takes the flag's text or a Python value.

    It raises a `ValueError` that says what it expects.
    """

    metavar: str
    help: str
    parse: Callable[[Any], object] = _text
    aliases: tuple[str, ...] = ()
    repeats: bool = False

    def read(self, name: str, value: object) -> Any:
        try:
            return self.parse(value)
        except (TypeError, ValueError) as error:
            expected = error if isinstance(error, ValueError) else self.metavar
            raise UsageError(printable(f"--{name} takes {expected}, not {value!r}.")) from None


class Options(NamedTuple):
    model_name: Annotated[
        str | None, Flag("NAME", "the name of the network and of its files", str, ("-n",))
    ] = None
    input: Annotated[
        str | None, Flag("SPEC", "inputs or cuts, each as name[shape]{type}->frozen_value")
    ] = None
    input_shape: Annotated[str | None, Flag("SHAPES", "shapes, in the order of --input")] = None
    freeze_placeholder_with_value: Annotated[
        str | None, Flag("SPEC", "inputs to make constant, each as name->value")
    ] = None
    batch: Annotated[
        int | range | None,
        Flag("N", "the batch size of every input, or ..N for up to N", _batch, ("-b",)),
    ] = None
    output: Annotated[tuple[str, ...], Flag("NAMES", "the outputs to keep, in order", _names)] = ()
    signature: Annotated[str | None, Flag("KEY", "the SavedModel signature to convert", str)] = None
    saved_model_tags: Annotated[
        tuple[str, ...], Flag("TAGS", "the tags of the SavedModel's graph", _names)
    ] = ()
    input_checkpoint: Annotated[
        Path | None, Flag("PATH", "the checkpoint that holds the graph's variables", as_path)
    ] = None
    allow_path: Annotated[
        tuple[Path, ...],
        Flag("PATH", "a place outside its folder that the model may read", _paths, repeats=True),
    ] = ()
    bad_indices: Annotated[
        str,
        Flag(
            "raise|ignore",
            "whether an index out of range raises, or reads zeros and skips updates",
            one_of("raise", "ignore"),
        ),
    ] = "raise"
    static_shape: Annotated[
        bool, Flag("", "leave no tensor dynamic: pad those whose size varies", switch)
    ] = False
    compress_to_fp16: Annotated[bool, Flag("", "store weights as 16-bit floats", switch)] = False
    compress_tables: Annotated[
        str | None, Flag("int8", "store embedding tables as bytes and row scales", one_of("int8"))
    ] = None
    bf16: Annotated[
        bool, Flag("", "let OpenVINO compute in bfloat16 where the CPU has it", switch)
    ] = False
    float64_as_float32: Annotated[
        bool, Flag("", "compute in float32 what the model computes in float64", switch)
    ] = False
    pack_inputs: Annotated[
        bool, Flag("", "give the IR a few concatenated inputs instead of many", switch)
    ] = False
    mean_values: Annotated[str | None, Flag("VALUES", "what to subtract from each channel")] = None
    scale_values: Annotated[str | None, Flag("VALUES", "what to divide each channel by")] = None
    scale: Annotated[
        float | None, Flag("X", "what to divide every float input by", _divisor, ("-s",))
    ] = None
    reverse_input_channels: Annotated[bool, Flag("", "swap RGB and BGR", switch)] = False
    layout: Annotated[
        str | None, Flag("LAYOUTS", "name or reorder axes, as in image(nhwc->nchw)")
    ] = None
    source_layout: Annotated[str | None, Flag("LAYOUTS", "the model's side of --layout")] = None
    target_layout: Annotated[str | None, Flag("LAYOUTS", "the IR's side of --layout")] = None
    extensions: Annotated[
        tuple[str | ModuleType, ...], Flag("PLUGINS", "files, folders or modules to load", _plugins)
    ] = ()
    disable: Annotated[tuple[str, ...], Flag("RULES", "optimizations to leave out", _names)] = ()
    verify: Annotated[
        bool, Flag("", "compare the IR with TensorFlow on generated inputs", switch)
    ] = False
    verify_inputs: Annotated[
        Path | None,
        Flag("FILE", "compare them on a TFRecord, Parquet or .npz file instead", as_path),
    ] = None

    @property
    def verifies(self) -> bool:
        return self.verify or self.verify_inputs is not None

    @property
    def layouts(self) -> tuple[str | None, str | None, str | None]:
        return self.layout, self.source_layout, self.target_layout


FLAGS: dict[str, Flag] = {
    name: annotation.__metadata__[0] for name, annotation in Options.__annotations__.items()
}

_EXCLUSIVE = (("scale", "scale_values"), ("layout", "source_layout"), ("layout", "target_layout"))


def parse_options(given: Mapping[str, object]) -> Options:
    """Check and convert options as a user gave them. `None` leaves the default."""
    parsed: dict[str, Any] = {}
    for name, value in given.items():
        if name not in FLAGS:
            raise UsageError(f"There is no option {name!r}. The options are {', '.join(FLAGS)}.")
        if value is not None:
            parsed[name] = FLAGS[name].read(name, value)
    for first, second in _EXCLUSIVE:
        if first in parsed and second in parsed:
            raise UsageError(f"Give --{first} or --{second}, not both.")
    if parsed.get("pack_inputs") and parsed.get("static_shape"):
        raise UsageError("Give --pack_inputs or --static_shape, not both.")
    return Options(**parsed)
