"""Holds recorded cases against TensorFlow's answers, in few processes.

Each case is converted once, and run on OpenVINO alone and through `mo_ext.load`. So is each IR that
an earlier release wrote: one named `CASE.FORM.xml` came from the case of that name. The corpus's
own checker, check_corpus.py, judges the answers, and must be on PYTHONPATH.
"""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from check_corpus import judge, judge_loaded

import mo_ext

type Verdicts = dict[str, tuple[str, str]]


def check_case(case: Path) -> Verdicts:
    spec = json.loads((case / "case.json").read_text())
    flags = zip(spec["args"][::2], spec["args"][1::2])
    converted = mo_ext.convert(case / spec["model"], **{k.removeprefix("--"): v for k, v in flags})
    with TemporaryDirectory() as folder:
        xml = str(converted.save(Path(folder, "model.xml")))
        return {
            f"{case} alone": judge(case, xml, None),
            f"{case} loaded": judge_loaded(case, xml),
        }


def check_released(xml: Path, case: Path) -> Verdicts:
    return {str(xml): judge_loaded(case, xml)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="the folder that holds the cases, at any depth")
    parser.add_argument("released", type=Path, help="the folder that holds the IRs, at any depth")
    arguments = parser.parse_args()
    cases = sorted(path.parent for path in arguments.cases.rglob("case.json"))
    by_name = {case.name: case for case in cases}
    verdicts: Verdicts = {}
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(check_case, case) for case in cases]
        for xml in sorted(arguments.released.rglob("*.xml")):
            jobs.append(pool.submit(check_released, xml, by_name[xml.name.partition(".")[0]]))
        for job in jobs:
            verdicts |= job.result()
    failed = {name: verdict for name, verdict in verdicts.items() if verdict[0] != "pass"}
    for name, (verdict, detail) in failed.items():
        print(f"{verdict:10} {name}  {detail}")
    print(f"{len(verdicts) - len(failed)}/{len(verdicts)} pass")
    sys.exit(bool(failed or not verdicts))


if __name__ == "__main__":
    main()
