"""Detecting truncation in files that declare no length: such a file ends in the middle of one of its parts."""

import mmap
from pathlib import Path

_SEGMENT, _CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_BLOCKS = (b"\xa3", b"\xa0")
_TS_SYNC = 0x47
_TS_PACKETS = {188: 0, 192: 4, 204: 0}  # a packet's size, and where in it the sync byte is


def ends_midway(path: Path, format: str) -> bool:
    """`format` is FFmpeg's name. A cut exactly between two parts leaves no trace."""
    checks = {"avi": _avi, "mov": _fragmented_mp4, "matroska": _matroska, "mpegts": _mpeg_ts}
    if (check := checks.get(format.partition(",")[0])) is None:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return check(data)


def _avi(data: mmap.mmap) -> bool:
    return int.from_bytes(data[4:8], "little") > len(data)


def _fragmented_mp4(data: mmap.mmap) -> bool:
    """Each `moof` box describes the `mdat` after it."""
    position, fragmented, kind = 0, False, b""
    while position + 8 <= len(data):
        size, kind = int.from_bytes(data[position : position + 4]), data[position + 4 : position + 8]
        if size == 1:  # a 64-bit size follows
            size = int.from_bytes(data[position + 8 : position + 16])
        if size < 8:  # to the end of the file, or no box at all
            return False
        fragmented |= kind == b"moof"
        position += size
    return fragmented and (kind == b"moof" or (kind == b"mdat" and position > len(data)))


def _matroska(data: mmap.mmap) -> bool:
    """An element is an id, a size and its content. The leading zero bits of an id or a size give its width."""
    position = 0
    while position < len(data) and data[position] >= 0x10:
        size_at = position + 9 - data[position].bit_length()
        id = data[position:size_at]
        if size_at >= len(data) or not data[size_at]:
            return size_at >= len(data) and (id in _BLOCKS or _CLUSTER.startswith(id))
        width = 9 - data[size_at].bit_length()
        unknown = 2 ** (7 * width) - 1
        size, position = int.from_bytes(data[size_at : size_at + width]) & unknown, size_at + width
        if id != _SEGMENT and size != unknown:
            position += size
            if position > len(data):
                return id == _CLUSTER or id in _BLOCKS
    return False


def _mpeg_ts(data: mmap.mmap) -> bool:
    """A recording may also begin in the middle of a packet."""
    for size, sync in _TS_PACKETS.items():
        for first in range(size):
            if set(data[first + sync : first + sync + 8 * size : size]) == {_TS_SYNC}:
                return (len(data) - first) % size != 0
    return False
