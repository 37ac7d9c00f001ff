"""Scores on a Ray cluster. Ray Data hands out the parts, and repeats those of a lost worker."""

import os
import pickle
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray
import ray.data

from mo_ext.errors import DataError, UsageError

from .files import Part, read_batches
from .scorer import Scorer


def score_on_ray(
    address: str, scorer: Scorer, parts: Sequence[Part], batch_size: int, workers: int | None
) -> Generator[tuple[Any, float]]:
    """The tables in order, each with the bytes of data that it stands for."""
    if address == "local":
        raise UsageError("--ray joins a running cluster. Leave it out to use this machine's cores.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise UsageError(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        items = [{"part": pickle.dumps(x._replace(path=x.path.absolute()))} for x in parts]
        scored = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
            _Worker,
            fn_constructor_args=(ray.put(scorer), batch_size),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers or len(parts)),
            batch_size=None,
            batch_format="pyarrow",
            num_cpus=1,
        )
        for row in scored.iter_rows():
            outcome = pickle.loads(row["outcome"])
            if isinstance(outcome, DataError):
                raise outcome
            yield outcome
    except ray.exceptions.RayError as error:
        raise DataError(f"Ray could not finish: {str(error).strip().splitlines()[-1]}") from None
    finally:
        ray.shutdown()


class _Worker:
    def __init__(self, scorer: Any, batch_size: int) -> None:
        self._scorer, self._batch_size = ray.get(scorer), batch_size

    def __call__(self, items: Any) -> Iterator[Any]:
        parts = [pickle.loads(item) for item in items["part"].to_pylist()]
        try:
            for batch in read_batches(parts, self._scorer.columns, self._batch_size):
                yield _packed((self._scorer(batch), batch.size))
        except DataError as error:
            # As a result, it keeps its place in the order, and Ray prints no traceback.
            yield _packed(error)


def _packed(outcome: object) -> Any:
    return pa.table({"outcome": pa.array([pickle.dumps(outcome)], pa.large_binary())})
