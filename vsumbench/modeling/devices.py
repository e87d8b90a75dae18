"""Torch's device, threads and random state, set for the length of one job and then put back."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from vsumbench.core.errors import InputError, VsumbenchError

# The random state belongs to the process, and a Dask worker runs several jobs in its threads.
_ONE_AT_A_TIME = threading.RLock()


def choose_device(wanted: str | None) -> str:
    """The best device that is there, for None or "auto"."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    present = [name for name in available if available[name]]
    if wanted in (None, "auto"):
        return present[0]
    present += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if wanted not in present:
        raise InputError(f"There is no device {wanted!r} here. Choose from: auto, {', '.join(present)}.")
    return wanted


def has_bfloat16(device: str) -> bool:
    """Whether the hardware has instructions for it. Without them torch emulates it, which is slower than float32."""
    if device == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported())
    return device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8


def seed_torch(seed: int, device: str) -> None:
    if device == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.manual_seed(seed)


def random_state_kept(device: str) -> AbstractContextManager[None]:
    if device == "cpu":
        return torch.random.fork_rng(devices=[])
    kind = torch.device(device).type
    # `seed_torch` seeds every GPU, not only the one in use.
    return torch.random.fork_rng(devices=range(getattr(torch, kind).device_count()), device_type=kind)


@contextmanager
def torch_session(seed: int, device: str, threads: int) -> Iterator[str]:
    """The number of threads changes the order of sums, so it is fixed here and not left to the machine."""
    device = choose_device(device)
    with _ONE_AT_A_TIME, random_state_kept(device):
        threads_before, flushed_before = torch.get_num_threads(), sys.float_info.min / 2 == 0
        torch.set_num_threads(threads)
        # An L2 penalty takes unused weights below 1e-38, where an Intel CPU computes several times more slowly.
        torch.set_flush_denormal(True)
        seed_torch(seed, device)
        try:
            yield device
        except torch.cuda.OutOfMemoryError:
            raise VsumbenchError(f"{device} ran out of memory. Lower the setting batch_size or crop.") from None
        finally:
            torch.set_num_threads(threads_before)
            torch.set_flush_denormal(flushed_before)
