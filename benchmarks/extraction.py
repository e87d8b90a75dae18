"""Extraction against the bare model and the bare decoder, and its memory on a short and a long video.

Run: OMP_NUM_THREADS=1 python benchmarks/extraction.py [MODEL]

The videos are synthetic: a 640 x 360 texture that pans, at 30 fps.
Wall time is what a user waits. CPU time shows the work that extraction adds, and holds on a busy machine too.
"""

import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from vsumbench.builders.extractors import Extraction
from vsumbench.builders.extractors.recipe import load_extractor, make_recipe
from vsumbench.builders.pipeline import extract

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.tiny_model import save_tiny_model

RATE, CLIP_SECONDS = 30, 4


def write_videos(folder, lengths):
    """One encoded clip, repeated up to each length in seconds."""
    texture = np.random.default_rng(0).integers(0, 256, (45, 120, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    with av.open(folder / "clip.mp4", "w") as clip:
        stream = clip.add_stream("h264", rate=RATE, width=640, height=360, options={"preset": "veryfast"})
        for number in range(RATE * CLIP_SECONDS):
            pixels = np.ascontiguousarray(texture[:, 2 * number : 2 * number + 640])
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        clip.mux(stream.encode())
    for seconds in lengths:
        with av.open(folder / "clip.mp4") as clip, av.open(folder / f"{seconds}.mp4", "w") as video:
            stream = video.add_stream_from_template(clip.streams.video[0])
            for offset in range(0, seconds, CLIP_SECONDS):
                clip.seek(0)
                for packet in filter(lambda packet: packet.size, clip.demux()):
                    shift = round(offset / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    video.mux(packet)
    return [folder / f"{seconds}.mp4" for seconds in lengths]


def compare(path, settings):
    import torch

    extractor, recipe = load_extractor(settings), make_recipe(settings)
    steps = len(extract(path, settings, recipe)["picks"])
    with av.open(path) as container:
        sampled = itertools.islice(container.decode(video=0), 0, None, RATE // 2)
        inputs = [extractor.prepare(frame.to_ndarray(format="rgb24")) for frame in sampled]

    def bare_model():
        with torch.inference_mode():
            size = settings.frames_per_batch("cpu")
            for first in range(0, len(inputs), size):
                extractor.embed(inputs[first : first + size], "cpu")

    def bare_decoder():
        with av.open(path) as container:
            container.streams.video[0].thread_type = "AUTO"
            for _ in container.decode(video=0):
                pass

    jobs = {"model": bare_model, "decoder": bare_decoder, "extraction": lambda: extract(path, settings, recipe)}
    seconds = {name: [] for name in jobs}
    for _ in range(3):
        for name, job in jobs.items():
            wall, cpu = time.perf_counter(), time.process_time()
            job()
            seconds[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    for column, clock in enumerate(("wall", "CPU")):
        rates = {name: steps / min(run[column] for run in runs) for name, runs in seconds.items()}
        share = rates["extraction"] / min(rates["model"], rates["decoder"])
        shown = ", ".join(f"{name} {rate:.1f}" for name, rate in rates.items())
        print(f"{recipe['extractor']}, sampled frames a {clock} second: {shown}; {share:.0%} of the slower", flush=True)


def untrained_googlenet(path):
    """As fast as the published one, and needs no download."""
    import torch
    from torchvision.models import GoogLeNet

    torch.save(GoogLeNet(aux_logits=False, init_weights=False).state_dict(), path)
    return Extraction(weights=path, device="cpu")


def peak_megabytes(paths, settings):
    peaks = []
    for path in paths:
        extract(path, settings, make_recipe(settings))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
    return peaks


def main(model="facebook/dinov2-small"):
    # Started first, since a child inherits its parent's peak.
    with multiprocessing.get_context("spawn").Pool(1) as fresh, tempfile.TemporaryDirectory() as folder:
        brief, minute, ten_minutes = write_videos(Path(folder), (32, 60, 600))
        settings = Extraction(model, device="cpu")
        compare(brief, settings)
        compare(minute, untrained_googlenet(Path(folder) / "googlenet.pth"))
        # With a model that costs almost nothing, the decoder is the slower one.
        compare(ten_minutes, Extraction(str(save_tiny_model(Path(folder) / "tiny")), device="cpu"))
        short, long = fresh.apply(peak_megabytes, ((minute, ten_minutes), settings))
        print(f"{model}, peak memory: {short:.0f} MB for 1 minute, {long:.0f} MB for 10; {long / short:.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
