"""A benchmark model on disk: a frozen graph, some requests and TensorFlow's answers to them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Feeds = dict[str, Any]
TABLE_SETUP = "init_all_tables"


class Case(NamedTuple):
    folder: Path

    @property
    def graph(self) -> Path:
        return self.folder / "model.pb"

    def write(self, graph_def: Any, output: str, requests: dict[str, tuple[Feeds, Any]]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, (feeds, answer) in requests.items():
            np.savez(self.folder / f"{name}.npz", **feeds, **{output: answer})
        self.graph.write_bytes(graph_def.SerializeToString(deterministic=True))

    def requests(self, pattern: str) -> dict[str, tuple[Feeds, str, Any]]:
        """The feeds, the output's name and the answer of each request whose name matches."""
        found = {}
        for path in sorted(self.folder.glob(f"{pattern}.npz"), key=lambda p: (len(p.name), p)):
            with np.load(path) as arrays:
                *inputs, output = arrays.files
                found[path.stem] = {name: arrays[name] for name in inputs}, output, arrays[output]
        return found
