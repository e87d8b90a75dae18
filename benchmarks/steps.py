"""Each network's training time for one video, against another revision's, in one run.

    python benchmarks/steps.py [REVISION or FOLDER] [--device cuda] [--precision float32] [--models vasnet,pgl-sum]

The `paper` presets train on made-up features of width 1,024, with as many rows as TVSum has at two rows a second.
Each side runs in its own process with one thread, and the sides take turns. On a CPU the times are CPU times.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[1]
MODELS = "vasnet,pgl-sum,ca-sum,dsnet,dr-dsn,vslstm,h-rnn,transformer,ddpm,csta,sspvs,logistic"
ROWS = (167, 250, 330, 380, 440, 500, 640, 1050)  # their mean is TVSum's, 470
EPOCHS = 3  # the first is not timed


def own_settings(model, folder):
    """CSTA and SSPVS get random weights of the published sizes, which need no download."""
    import torch

    if model == "csta":
        from torchvision.models import GoogLeNet

        torch.save(GoogLeNet(aux_logits=False, init_weights=False).state_dict(), folder / "googlenet.pth")
        return {"image_network": str(folder / "googlenet.pth")}
    if model == "sspvs":
        from transformers import BertConfig, BertModel

        BertModel(BertConfig(vocab_size=5)).save_pretrained(folder / "bert")
        (folder / "bert" / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]")
        return {"bert": str(folder / "bert")}
    return {"start": "noise", "steps": 1} if model == "ddpm" else {}


def timed(model, device, precision, folder):
    """Seconds a video, through `vb.train`, from the moments at which it seeds each epoch."""
    import numpy as np
    import torch

    import vsumbench as vb
    from vsumbench.baselines import network
    from vsumbench.baselines.models import find_model
    from vsumbench.core.catalog import DatasetInfo
    from vsumbench.store.backings import InMemory

    random, videos, features = np.random.default_rng(0), [], {}
    for index, rows in enumerate(ROWS * (1 if device == "cpu" else 5)):
        firsts = np.arange(0, 15 * rows - 150, 150)
        shots = np.stack((firsts, [*firsts[1:] - 1, 15 * rows - 1]), axis=1)
        picks, scores = np.arange(rows) * 15, random.random(rows)
        videos.append(vb.Video(f"v{index}", 15 * rows, 30.0, picks=picks, shots=shots, gtscore=scores))
        features[f"v{index}"] = random.random((rows, 1024), np.float32)
    dataset = InMemory(DatasetInfo("made-up", synthetic=True), videos, {"made-up": features})
    clock, moments, seed_torch = time.process_time if device == "cpu" else time.perf_counter, [], network.seed_torch

    def noted(*arguments):
        if device != "cpu":
            torch.accelerator.synchronize()
        moments.append(clock())
        if len(moments) > EPOCHS:
            raise TimeoutError  # scoring and saving are not timed
        seed_torch(*arguments)

    network.seed_torch = noted
    settings = own_settings(model, folder) | {"epochs": EPOCHS + 1, "epoch": "last"}
    if "videos_per_epoch" in find_model(model).Settings.model_fields:
        settings["videos_per_epoch"] = 0
    options = {"precision": precision} if precision else {}
    with suppress(TimeoutError):
        vb.train(model, dataset, folder / model, settings=settings, device=device, save_every=1e9, **options)
    network.seed_torch = seed_torch
    return min(np.diff(moments[1:])) / len(videos)


def side(tree, models, device, precision):
    command = [sys.executable, __file__, "--inside", "--models", models, "--device", device, "--precision", precision]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tree), os.environ.get("PYTHONPATH", "")])}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def tree_of(other, scratch):
    if Path(other).is_dir():
        return Path(other).resolve()
    archive = subprocess.run(["git", "archive", other], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    return Path(scratch)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", nargs="?", default="c209e06")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto", help="of this side; several are joined by commas")
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--turns", type=int, default=1)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    models, precisions = given.models.split(","), given.precision.split(",")
    with tempfile.TemporaryDirectory() as scratch:
        if given.inside:
            os.environ |= {"VSUMBENCH_HOME": scratch, "VSUMBENCH_OFFLINE": "1"}
            print(json.dumps({model: timed(model, given.device, given.precision, Path(scratch)) for model in models}))
            return
        sides = [(tree_of(given.other, scratch), ""), *((ROOT, precision) for precision in precisions)]
        turns = [[side(tree, given.models, given.device, how) for tree, how in sides] for _ in range(given.turns)]
    for model in models:
        before, *now = (median(turn[index][model] for turn in turns) for index in range(len(sides)))
        times = (
            f"{how} {each * 1e3:.1f} ms ({before / each:.2f} times as fast)"
            for how, each in zip(precisions, now, strict=True)
        )
        print(f"{model} on {given.device}: {given.other} {before * 1e3:.1f} ms; {'; '.join(times)}")


if __name__ == "__main__":
    main()
