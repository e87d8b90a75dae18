"""The stamp by which an output says that vsumbench wrote it, and that nobody has edited it since.

It names the command, and ends in a checksum of everything before it. It stands at the file's end, in a place that
the format keeps for remarks, so other programs read the file as they would without it.
"""

import csv
import hashlib
import io
import re
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

KEY = "written_by"  # in JSON and CSV
STAMP = re.compile(r"vsumbench ([\w .-]{1,40}); checksum ([0-9a-f]{16})")
_DIGITS, _TAIL_BYTES = 16, 512


def _json(text: bytes, stamp: bytes) -> bytes:
    """The last key of the object, or of a list's last object."""
    end = len(text[: text.rindex(b"}")].rstrip())
    return b'%b,\n "%b": "%b"%b' % (text[:end], KEY.encode(), stamp, text[end:])


def _csv(text: bytes, stamp: bytes) -> bytes:
    """A last column, which is empty but for the last row."""
    header, *rows = csv.reader(io.StringIO(text.decode(), newline=""))
    *others, last = rows or [[""] * len(header)]
    out = io.StringIO()
    stamped = [[*header, KEY], *([*row, ""] for row in others), [*last, stamp.decode()]]
    csv.writer(out, lineterminator="\n").writerows(stamped)
    return out.getvalue().encode()


def _png(image: bytes, stamp: bytes) -> bytes:
    chunk = b"tEXtComment\0" + stamp
    return image[:-12] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + image[-12:]


def _jpeg(image: bytes, stamp: bytes) -> bytes:
    return image[:-2] + b"\xff\xfe" + struct.pack(">H", len(stamp) + 2) + stamp + image[-2:]


def _pdf(document: bytes, stamp: bytes) -> bytes:
    body, word, rest = document.rpartition(b"startxref")
    return body + b"%% %b\n" % stamp + word + rest


def _comment(form: bytes) -> Callable[[bytes, bytes], bytes]:
    return lambda text, stamp: text.removesuffix(b"\n") + b"\n" + form % stamp + b"\n"


_TEXT = {
    **dict.fromkeys((".json", ".otio"), _json),
    **dict.fromkeys((".md", ".html", ".htm", ".svg"), _comment(b"\n<!-- %b -->")),
    **dict.fromkeys((".tex", ".bib"), _comment(b"%% %b")),
    **dict.fromkeys((".yml", ".yaml"), _comment(b"# %b")),
    ".csv": _csv,
    ".vtt": _comment(b"\nNOTE %b"),
    ".edl": _comment(b"* %b"),
}
_PICTURES = {".png": _png, ".jpg": _jpeg, ".jpeg": _jpeg, ".pdf": _pdf}
# Large files are only added to: MP4 gets a `free` box, and Matroska a `Void` element. HDF5 ignores what follows it.
_ENDINGS: dict[str, Callable[[bytes], bytes]] = {
    **dict.fromkeys((".mp4", ".m4v", ".mov"), lambda stamp: struct.pack(">I", len(stamp) + 8) + b"free" + stamp),
    **dict.fromkeys((".mkv", ".webm"), lambda stamp: bytes([0xEC, 0x80 | len(stamp)]) + stamp),
    **dict.fromkeys((".h5", ".hdf5"), lambda stamp: stamp),
}


def add_stamp(path: Path, kind: str, writer: str) -> None:
    """`kind` is the suffix of the file's format. A format without a place for remarks gets no stamp."""
    label = f"vsumbench {writer}; checksum ".encode()
    with path.open("rb+") as file:
        if kind in _ENDINGS:
            file.seek(0, 2)
            file.write(_ENDINGS[kind](label + b"0" * _DIGITS))
            file.seek(-_DIGITS, 2)
            checksum = _checksum(file, position := file.tell())
            file.seek(position)
            file.write(checksum)
        elif (stamped := (_TEXT | _PICTURES).get(kind)) and (content := file.read()):
            file.seek(0)
            file.write(draft := stamped(content, label + b"0" * _DIGITS))
            file.truncate()
            checksum = _checksum(file, draft.rindex(label) + len(label))
            file.seek(0)
            file.write(stamped(content, label + checksum))


def writer_of(path: Path) -> str | None:
    """The command that wrote the file. None if it has no stamp, or was edited since."""
    with path.open("rb") as file:
        start = file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        for found in STAMP.finditer(file.read().decode("latin-1")):
            if _checksum(file, start + found.start(2)) == found[2].encode():
                return found[1]
    return None


def has_stamp(path: Path) -> bool:
    """Whether a text file has a stamp anywhere, even if it was edited since."""
    return STAMP.search(path.read_text("latin-1")) is not None


def _checksum(file: BinaryIO, position: int) -> bytes:
    """Of all but the digits at `position`. Git may change line ends, and an editor the space at the file's end."""
    total = hashlib.sha256()
    file.seek(0)
    is_png = file.read(4) == b"\x89PNG"
    file.seek(0)
    while block := file.read(min(2**20, position - file.tell())):
        total.update(block.replace(b"\r", b""))
    file.seek(position + _DIGITS + 4 * is_png)  # a chunk's CRC depends on the digits
    total.update(file.read().replace(b"\r", b"").rstrip())
    return total.hexdigest()[:_DIGITS].encode()
