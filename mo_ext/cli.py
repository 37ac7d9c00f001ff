"""The `mo-convert` command."""

import argparse
import sys

from .errors import ConversionError
from .pipeline import convert


def main() -> int:
    parser = argparse.ArgumentParser("mo-convert")
    parser.add_argument("model")
    parser.add_argument("--output_model", required=True)
    arguments = parser.parse_args()
    try:
        convert(arguments.model).save(arguments.output_model)
    except ConversionError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
