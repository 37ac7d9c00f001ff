"""What the command does for the flags that look at a model or at its conversion."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mo_ext.conversion.converted import ConvertedModel
from mo_ext.conversion.options import Options
from mo_ext.conversion.shapes import Shapes, unified_survey
from mo_ext.conversion.source import Source
from mo_ext.errors import VerificationError
from mo_ext.plugins.loading import registry_for

from .dump import write_dump
from .inspection import inspection
from .op_table import op_list, op_page
from .report import write_reports


def op_listing(form: str, options: Options) -> str:
    """The answer to `--list_ops`."""
    extractors = registry_for(options.extensions).extractors
    return op_page(extractors) if form == "markdown" else op_list(extractors)


def model_listing(arguments: Namespace, source: Source) -> str:
    """The answer to `--inspect` or `--shapes`."""
    if arguments.inspect:
        return inspection(source)
    shapes = Shapes(*unified_survey(source))
    return json.dumps(shapes.as_json()) if arguments.shapes == "json" else str(shapes)


@contextmanager
def recording(model: ConvertedModel, xml: Path, arguments: Namespace) -> Iterator[None]:
    """Surrounds saving. A dump and a report are most useful when verification fails."""
    if arguments.dump:
        write_dump(model, arguments.dump)
    try:
        yield
    except VerificationError as failure:
        if arguments.report:
            with TemporaryDirectory() as folder:
                write_reports(model, model.save(folder), arguments.report, failure)
        raise
    if arguments.report:
        write_reports(model, xml, arguments.report)
