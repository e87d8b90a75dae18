"""Windows' rule, on Linux: a file that is open or mapped cannot be replaced, renamed or deleted, nor can its folder."""

import os
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import vsumbench

PACKAGE, STANDARD = str(Path(vsumbench.__file__).parent) + os.sep, sysconfig.get_path("stdlib")
MAPPED = (".arrow", ".npy", ".safetensors")


def enforce():
    """For the rest of this process. It binds vsumbench's own calls: other libraries have their own code for Windows."""
    if Path("/proc/self/fd").is_dir():
        sys.addaudithook(_refuse)


def _refuse(event, arguments):
    if event not in ("os.rename", "os.remove") or not _called_by_vsumbench():
        return
    count = len(arguments) // 2  # the paths, and then the descriptor of the folder that each is relative to
    for path, folder in zip(arguments[:count], arguments[count:], strict=True):
        path = os.path.realpath(Path(f"/proc/self/fd/{folder}" if folder >= 0 else "", os.fsdecode(path)))
        mapped = path.endswith(MAPPED) and f" {path}\n" in Path("/proc/self/maps").read_text()
        if mapped or any(f"{file}/".startswith(f"{path}/") for file in _open_files()):
            raise PermissionError(13, "[WinError 5] Access is denied", path)


def _called_by_vsumbench():
    frame = sys._getframe(2)
    while frame.f_back and (file := frame.f_code.co_filename).startswith(STANDARD) and "site-packages" not in file:
        frame = frame.f_back
    return frame.f_code.co_filename.startswith(PACKAGE)


def _open_files():
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if not (target := descriptor.readlink()).is_dir():
                yield str(target)
