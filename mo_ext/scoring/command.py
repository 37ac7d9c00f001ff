"""What `mo-score` does with its arguments."""

import argparse
import os
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mo_ext
from mo_ext.cli.commands import Parser
from mo_ext.cli.progress import progress_bar
from mo_ext.errors import DataError, UsageError, printable
from mo_ext.serialize.description import read_description

from .files import Part, data_files, parts_of, read_batches
from .output import write_parquet
from .scorer import Scorer


def score(argv: Sequence[str]) -> None:
    flags, start = _parse(argv), time.monotonic()
    files = data_files(flags.data)
    parts = [part for path in files for part in parts_of(path)]
    if not parts:
        raise DataError("The data has no rows.")
    _check_output(
        flags.output, [*files, flags.model, flags.model.parent / f"{flags.model.stem}.bin"]
    )
    with ExitStack() as stack:
        on_terminal = sys.stderr.isatty()
        progress: Any = lambda task, fraction: None  # noqa: E731
        if flags.progress or (on_terminal and not flags.silent):
            progress = stack.enter_context(progress_bar(on_separate_lines=not on_terminal))
        progress("loading the model", 0)
        if flags.ray:
            from .ray_data import score_on_ray

            scored = score_on_ray(
                flags.ray, _load(flags, 1), parts, flags.batch_size, flags.workers
            )
        else:
            workers = flags.workers or os.process_cpu_count() or 1
            scored = score_here(_load(flags, workers), parts, flags.batch_size, workers)
        stack.enter_context(closing(scored))

        def tables() -> Iterator[Any]:
            done, total = 0.0, sum(part.size for part in parts)
            for table, size in scored:
                done += size
                progress("scoring", done / total)
                yield table

        count = write_parquet(tables(), flags.output)
    if not flags.silent:
        seconds = time.monotonic() - start
        print(printable(f"Scored {count:,} rows in {seconds:.1f} s, and wrote {flags.output}"))


def score_here(
    scorer: Scorer, parts: Sequence[Part], batch_size: int, workers: int
) -> Generator[tuple[Any, float]]:
    """The tables in order, each with the bytes of data that it stands for."""
    batches = read_batches(parts, scorer.columns, batch_size)
    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(lambda x: (scorer(x), x.size), batches, buffersize=2 * workers)


def _load(flags: argparse.Namespace, workers: int) -> Scorer:
    with TemporaryDirectory(prefix="mo-score-") as scratch:
        xml = flags.model
        if xml.suffix != ".xml":
            xml = mo_ext.convert(xml, signature=flags.signature).save(Path(scratch, "model.xml"))
        elif flags.signature:
            raise UsageError("--signature chooses among those of a SavedModel. An IR has one.")
        # Whole batches side by side use the cores best.
        model = mo_ext.load(xml, workers=workers, config={"INFERENCE_NUM_THREADS": 1})
        shapes = {name: shape for name, (_, shape) in read_description(xml).outputs.items()}
    return Scorer(model, shapes, flags.keep)


def _check_output(output: Path, sources: Sequence[Path]) -> None:
    if output.exists() and not output.is_file():
        raise UsageError(f"{output} is not a file. Choose another --output.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in sources):
        raise UsageError(f"{output} is one of the files being read. Choose another --output.")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).expanduser()

    def names(text: str) -> list[str]:
        return [name.strip() for name in text.split(",") if name.strip()]

    parser = Parser(
        "mo-score", "MODEL DATA... --output FILE [options]", "Score files of records with a model."
    )
    add = parser.add_argument
    add("model", metavar="MODEL", type=path, help="an IR's .xml, or anything that mo-convert takes")
    add("data", metavar="DATA", type=path, nargs="+", help="TFRecord or Parquet files, or folders")
    add(
        "--output", "-o", metavar="FILE", type=path, required=True, help="the Parquet file to write"
    )
    add("--keep", metavar="NAMES", type=names, action="extend", default=[], help="columns to copy")
    add("--signature", metavar="KEY", help="the SavedModel's signature")
    add("--batch_size", metavar="N", type=int, default=1024, help="rows in a call (default: 1024)")
    add("--workers", metavar="N", type=int, help="batches at once (default: one for each core)")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster, or on 'auto'")
    add("--progress", action="store_true", help="show progress even when not on a terminal")
    add("--silent", action="store_true", help="print errors only")
    flags = parser.parse_intermixed_args(argv)
    if flags.batch_size < 1 or (flags.workers is not None and flags.workers < 1):
        parser.error("--batch_size and --workers take positive numbers.")
    return flags
