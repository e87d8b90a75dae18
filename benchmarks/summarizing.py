"""`summarize` against PySceneDetect and an earlier vsumbench on five minutes of 720p, and its memory on an hour.

Run: python benchmarks/summarizing.py [--seconds 300] [--peers FOLDER] [--earlier CHECKOUT] [--no-hour]

`--peers` is a folder with PySceneDetect, from `pip install --target FOLDER scenedetect`; without it, this Python's own
is used, if it has one. `--earlier` is a checkout of 0.2.0. The video is three real clips, joined, encoded as H.264
with a tone, and repeated. Each job is a whole command with an empty cache, and may use every core.
"""

import argparse
import importlib.util
import math
import os
import shutil
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from common import DATA, empty_store, measured

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.videos import join_clips

CLIPS = [DATA / "videos/bikes.mp4", DATA / "videos/bigbuckbunny.mp4", DATA / "summe-videos/Jumps.webm"]
SOUND_RATE = 48_000


def repeated(clip, clip_seconds, seconds, path):
    """The clip's packets again and again, with a tone."""
    with av.open(clip) as source, av.open(path, "w") as video:
        picture = video.add_stream_from_template(source.streams.video[0])
        sound = video.add_stream("aac", SOUND_RATE, layout="mono")
        tone = np.sin(np.arange(SOUND_RATE, dtype=np.float32) * 2 * np.pi * 440 / SOUND_RATE)[None] / 4
        sounded = 0
        for offset in np.arange(math.ceil(seconds / clip_seconds)) * clip_seconds:
            source.seek(0)
            for packet in filter(lambda packet: packet.size, source.demux()):
                shift = round(offset / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, picture
                if (now := packet.dts * packet.time_base) >= seconds:
                    break
                video.mux(packet)
                if sounded <= now:
                    frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
                    frame.sample_rate, frame.pts, frame.time_base = (
                        SOUND_RATE,
                        sounded * SOUND_RATE,
                        Fraction(1, SOUND_RATE),
                    )
                    video.mux(sound.encode(frame))
                    sounded += 1
        video.mux(sound.encode())
    return path


def make_video(folder, size, seconds):
    clip = folder / f"clip{size[1]}.mp4"
    return repeated(clip, join_clips(clip, CLIPS, size)[-1], seconds, folder / f"video{size[1]}.mp4")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--peers", type=lambda path: Path(path).resolve())
    parser.add_argument("--earlier", type=lambda path: Path(path).resolve())
    parser.add_argument("--no-hour", action="store_true")
    arguments = parser.parse_args()
    os.environ.pop("OMP_NUM_THREADS", None)
    with empty_store() as home:
        del os.environ["VSUMBENCH_OFFLINE"]

        def run(name, *command, path=None):
            shutil.rmtree(home / "cache", ignore_errors=True)
            used = measured([sys.executable, "-m", *command], home, {"PYTHONPATH": str(path)} if path else {})
            if name:
                print(
                    f"{name}: {used.seconds:.1f} s, {used.cpu_seconds:.1f} CPU s, {used.megabytes:.0f} MB", flush=True
                )
            return used

        def compare(ours, theirs):
            wall, cpu = ours.seconds / theirs.seconds, ours.cpu_seconds / theirs.cpu_seconds
            print(f"  ratio: {wall:.2f} in wall time, {cpu:.2f} in CPU time", flush=True)

        video = make_video(home, (1280, 720), arguments.seconds)
        run("", "vsumbench", "summarize", CLIPS[0])  # downloads the model, if need be
        os.environ["VSUMBENCH_OFFLINE"] = "1"
        keys = run("key frames and JSON", "vsumbench", "summarize", video, "-o", "keys.json", "--key-frames", "keys")
        if arguments.peers or importlib.util.find_spec("scenedetect"):
            detecting = ["scenedetect", "-q", "-i", video, "-o", "scenes", "detect-content", "save-images"]
            compare(keys, run("PySceneDetect", *detecting, path=arguments.peers))
        cut = run("the cut video", "vsumbench", "summarize", video, "-o", "short.mp4")
        if arguments.earlier:
            del os.environ["VSUMBENCH_OFFLINE"]
            (home / "bikes").mkdir()
            shutil.copy(CLIPS[0], home / "bikes")
            (home / "bikes.csv").write_text("video,start,end\nbikes,0,1.2")
            building = ["folder", "bikes", "--name", "bikes", "--annotations", "bikes.csv"]
            run("", "vsumbench", "build", *building, "--extractor", "microsoft/resnet-18", path=arguments.earlier)
            run("", "vsumbench", "train", "ridge", "-d", "bikes", "-o", "ridge", path=arguments.earlier)
            os.environ["VSUMBENCH_OFFLINE"] = "1"
            trained = ["vsumbench", "summarize", video, "--checkpoint", "ridge", "-o"]
            earlier = run("0.2.0, with a checkpoint on ResNet-18", *trained, "earlier.mp4", path=arguments.earlier)
            compare(cut, earlier)
            compare(run("the cut video, with that checkpoint", *trained, "trained.mp4"), earlier)
        if not arguments.no_hour:
            hour = make_video(home, (320, 180), 3600)
            run("an hour at 320 x 180", "vsumbench", "summarize", hour, "-o", "hour.mp4", "-o", "hour.jpg")


if __name__ == "__main__":
    main()
