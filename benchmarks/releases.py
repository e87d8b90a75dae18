"""`score` on TVSum against another release, in CPU time: `python benchmarks/releases.py CHECKOUT`.

CHECKOUT is that release's source. The two take turns, each with a store of its own.
"""

import json
import shutil
import sys
from pathlib import Path
from statistics import median

import numpy as np
from common import DATA, measured, store_with_tvsum

import vsumbench as vb

EVALUATE = """
import json, sys, time, numpy, vsumbench as vb
tvsum, scores = vb.load("tvsum"), {id: numpy.array(row) for id, row in json.load(open(sys.argv[1])).items()}
def seconds():
    start = time.process_time()
    vb.evaluate(scores, tvsum)
    return time.process_time() - start
print(sorted(seconds() for _ in range(41))[20])
"""


def write_predictions(folder):
    tvsum, random = vb.load("tvsum"), np.random.default_rng(0)

    def write(path, ids):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({id: random.random(tvsum[id].n_steps, np.float32).tolist() for id in ids}))

    write(folder / "p.json", tvsum.ids)
    for number, fold in enumerate(vb.load_split("canonical", tvsum).folds):
        for epoch in range(200):
            write(folder / f"epochs/split{number}/TVSum_{epoch}.json", [key.split("/")[1] for key in fold.test])


def main(other):
    with store_with_tvsum() as home:
        write_predictions(home)
        trees = {"other": Path(other).resolve(), "this": Path(__file__).resolve().parents[1]}

        def python(name, *arguments):
            variables = {"PYTHONPATH": str(trees[name]), "VSUMBENCH_HOME": str(home / name), "OMP_NUM_THREADS": "1"}
            return measured([sys.executable, *arguments], home, variables)

        def score(name, *options):
            return python(name, "-m", "vsumbench", "score", *options, "-d", "tvsum", "--json").cpu_seconds

        def first_time(name):
            """With only the reference rows that `data get` leaves in the cache."""
            shutil.rmtree(home / name / "cache")
            shutil.copytree(home / f"{name}-cache", home / name / "cache")
            return score(name, "p.json", "--protocol", "all")

        for name in trees:
            sources = ("--from", DATA / "upstream/tvsum", "--from", DATA / "h5/tvsum_captions.h5")
            python(name, "-m", "vsumbench", "data", "get", "tvsum", *sources)
            shutil.copytree(home / name / "cache", home / f"{name}-cache")
        jobs = {
            "score": (7, lambda name: score(name, "p.json")),
            "vb.evaluate": (3, lambda name: float(python(name, "-c", EVALUATE, "p.json").output)),
            "score --protocol all, the first time": (3, first_time),
            "score --protocol all, again": (3, lambda name: score(name, "p.json", "--protocol", "all")),
            "200 epochs in five folds": (3, lambda name: score(name, "epochs", "--split", "canonical")),
        }
        for title, (rounds, job) in jobs.items():
            before, now = map(median, zip(*([job(name) for name in trees] for _ in range(rounds)), strict=True))
            print(f"{title}: {before:.3f} s there, {now:.3f} s here: {now / before:.2f} times as long", flush=True)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
