"""A case: a folder with a model, some requests and TensorFlow's answers to them.

`case.json` has the fields of `Case`, and `runs`: the name of each, and whether TensorFlow `raises`.
`runs.npz` has the arrays `<run>/in/<k>` and `<run>/out/<k>`. Strings are either arrays of text, or
lengths, with the strings end to end under `<key>/bytes`.

The exporters for TensorFlow 2.15 import this file on Python 3.11.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]

CHANGING = "changing_"
CHANGING_BATCHES = (97, 160, 33, 128, 201, 64, 141, 180)
TABLE_SETUP = "init_all_tables"
"""The node that fills the lookup tables of a frozen graph."""


class Run(NamedTuple):
    name: str
    feeds: Feeds
    answers: Sequence[Array] = ()

    @property
    def batch(self) -> int:
        return len(np.atleast_1d(self.answers[0]))


class Case(NamedTuple):
    folder: Path
    model: str
    """A frozen graph or a SavedModel in the folder."""
    inputs: list[str]
    """Tensor names for a frozen graph, and keys of the signature for a SavedModel."""
    outputs: list[str]
    args: list[str]
    """The flags that mo-convert needs for this model, each followed by its value."""
    origin: str

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / "case.json").read_text())
        return cls(folder, *(fields[name] for name in cls._fields[1:]))

    @property
    def path(self) -> Path:
        return self.folder / self.model

    @property
    def options(self) -> dict[str, str]:
        return {flag.removeprefix("--"): x for flag, x in zip(self.args[::2], self.args[1::2])}

    @property
    def signature(self) -> str:
        return self.options.get("signature", "serving_default")

    def runs(self) -> list[Run]:
        """The runs that TensorFlow accepts. Strings are object arrays of bytes."""
        listed = json.loads((self.folder / "case.json").read_text())["runs"]
        with np.load(self.folder / "runs.npz") as arrays:
            return [
                Run(
                    name,
                    {x: _loaded(arrays, f"{name}/in/{k}") for k, x in enumerate(self.inputs)},
                    [_loaded(arrays, f"{name}/out/{k}") for k in range(len(self.outputs))],
                )
                for name in (run["name"] for run in listed if not run["raises"])
            ]

    def steady_runs(self) -> list[Run]:
        return [run for run in self.runs() if not run.name.startswith(CHANGING)]

    def write(self, runs: Sequence[Run]) -> None:
        arrays: dict[str, Any] = {}
        for name, feeds, answers in runs:
            for side, values in ("in", [feeds[x] for x in self.inputs]), ("out", answers):
                for k, value in enumerate(values):
                    arrays |= _stored(f"{name}/{side}/{k}", value)
        np.savez_compressed(self.folder / "runs.npz", **arrays)
        fields: dict[str, object] = dict(zip(self._fields[1:], self[1:]))
        fields["runs"] = [{"name": run.name, "raises": False} for run in runs]
        (self.folder / "case.json").write_text(json.dumps(fields, indent=1) + "\n")


def cases_in(*folders: str | Path) -> list[Case]:
    """The cases that the folders are, or hold."""
    files = [file for folder in folders for file in sorted(Path(folder).rglob("case.json"))]
    return [Case.read(file.parent) for file in files]


def cut_to_changing_batches(feeds: Feeds, batch: int) -> list[Run]:
    """The first rows of a request, or nothing if it has too few or its inputs are not rows.

    An input of one row, such as the user in a ranking request, stays whole.
    """
    if batch < max(CHANGING_BATCHES) or any(
        x.shape[:1] not in ((1,), (batch,)) for x in feeds.values()
    ):
        return []
    return [
        Run(f"{CHANGING}{rows}", {name: x[:rows] for name, x in feeds.items()})
        for rows in CHANGING_BATCHES
    ]


def as_bytes(array: Array) -> Array:
    """Strings as a server receives them. Numbers stay as they are."""
    if array.dtype.kind not in "USO":
        return array
    strings = [x.encode() if isinstance(x, str) else bytes(x) for x in array.flat]
    return np.array(strings, object).reshape(array.shape)


def _stored(key: str, array: Array) -> dict[str, Array]:
    if array.dtype != object:
        return {key: array}
    lengths = np.array([len(x) for x in array.flat], np.int64).reshape(array.shape)
    return {key: lengths, f"{key}/bytes": np.frombuffer(b"".join(array.flat), np.uint8)}


def _loaded(arrays: Mapping[str, Array], key: str) -> Array:
    if f"{key}/bytes" not in arrays:
        return as_bytes(arrays[key])
    lengths, data = arrays[key], arrays[f"{key}/bytes"].tobytes()
    strings = [data[end - size : end] for size, end in zip(lengths.flat, lengths.cumsum())]
    return np.array(strings, object).reshape(lengths.shape)
