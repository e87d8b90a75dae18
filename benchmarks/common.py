"""Timing, and a scratch store with the real data."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

DATA = Path(os.environ.get("VSUMBENCH_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")).resolve()


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: bytes


def seconds(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def cpu_seconds(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def vsumbench(*arguments):
    return measured([sys.executable, "-m", "vsumbench", *arguments])


def measured(arguments, folder=None, variables=None):
    """Wall time, CPU time and peak memory of one whole command."""
    # A small parent, since a child's peak memory starts at its parent's.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); subprocess.run(sys.argv[1:], check=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, cwd=folder, env=os.environ | (variables or {}))
    if run.returncode:
        sys.exit(run.stderr.decode())
    output, _, usage = run.stdout.rstrip().rpartition(b"\n")
    taken, computed, peak = map(float, usage.split())
    return Usage(taken, computed, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), output)


@contextmanager
def empty_store():
    if not DATA.is_dir():
        sys.exit(f"No real data at {DATA}; set VSUMBENCH_TEST_DATA.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.dict(os.environ, VSUMBENCH_HOME=scratch, VSUMBENCH_OFFLINE="1"),
    ):
        yield Path(scratch)


@contextmanager
def store_with_tvsum():
    with empty_store() as home:
        vsumbench("data", "get", "tvsum", "--from", DATA / "upstream/tvsum", "--from", DATA / "h5/tvsum_captions.h5")
        yield home
