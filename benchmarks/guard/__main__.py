"""SAFESHIELD's experiments on local models, beside the bare model and NeMo Guardrails.

    ./run -m benchmarks.guard PUBLIC NEMO_PYTHON [EXPERIMENT]... [--split validation]

Figures on the validation split are for choosing settings, and are only printed.
"""

import argparse
import json
from pathlib import Path

from benchmarks.common import publish, timed, workspace
from benchmarks.guard.admission import ablation, admission, respelled
from benchmarks.guard.finding import latency, retrieval, routing
from benchmarks.guard.release import consistency, faithfulness, stress
from benchmarks.guard.setting import Setting

ALL = admission, ablation, respelled, stress, routing, retrieval, faithfulness, consistency, latency

parser = argparse.ArgumentParser()
parser.add_argument("public", type=Path)
parser.add_argument("nemo_python", type=Path)
parser.add_argument("experiments", nargs="*", choices=[own.__name__ for own in ALL])
parser.add_argument("--split", default="test", choices=["test", "validation"])
asked = parser.parse_args()
setting = Setting(asked.public.absolute(), str(asked.nemo_python.absolute()), asked.split)
with workspace():
    for experiment in ALL:
        if experiment.__name__ in asked.experiments or not asked.experiments:
            found, seconds = timed(lambda experiment=experiment: experiment(setting))
            print(f"{experiment.__name__}: {seconds:.0f} s")
            if asked.split == "test":
                publish(f"guard_{experiment.__name__}", found)
            else:
                print(json.dumps(found))
