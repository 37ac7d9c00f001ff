"""Loads the IRs that earlier releases wrote, and holds their answers against TensorFlow's.

An IR named `CASE.FORM.xml` was converted from the corpus's case of that name. The corpus's own
checker, check_corpus.py, judges the answers, and must be on PYTHONPATH.
"""

import argparse
import sys
from pathlib import Path

from check_corpus import judge_loaded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", type=Path, help="the folder that holds the IRs, at any depth")
    parser.add_argument("cases", type=Path, help="the folder that holds the cases")
    arguments = parser.parse_args()
    verdicts = set()
    for xml in sorted(arguments.released.rglob("*.xml")):
        verdict, detail = judge_loaded(arguments.cases / xml.name.partition(".")[0], xml)
        print(f"{verdict:10} {xml.relative_to(arguments.released)}  {detail}", flush=True)
        verdicts.add(verdict)
    sys.exit(verdicts != {"pass"})


if __name__ == "__main__":
    main()
