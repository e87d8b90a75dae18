"""Atomic writes, and reading of text and JSON with errors that name the file."""

import hashlib
import json
import logging
import os
import re
import secrets
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

import jiter

from vsumbench.core.errors import InputError, counted, listed
from vsumbench.core.stamps import KEY, STAMP

PathLike = str | os.PathLike[str]
Schema = TypeVar("Schema")
Outcome = TypeVar("Outcome")
log = logging.getLogger("vsumbench")

MAX_TEXT_BYTES = 512 * 2**20
PARTIAL = ".partial"
_PARTIAL_NAME = re.compile(rf"\.(.+)\.[0-9a-f]{{8}}\{PARTIAL}")
_PICKLE = (
    "which is never opened, since it can run code. Where you trust it, load it and save it with numpy.savez or as JSON"
)
LFS_POINTER = rb"version https://(git-lfs|hawser)\.github\.com/spec/"
WEB_PAGE = rb"(?is)(\xef\xbb\xbf)?\s*(<(\?xml|!--).*?>\s*)?<(!doctype html|html|head|body)\b"
# The first bytes of files that no reader takes, and what to tell the user.
_UNREADABLE = {
    LFS_POINTER: "a Git LFS pointer, not the file that it stands for. "
    "Run `git lfs pull` in its repository, or use the download button on the file's page",
    rb"(\.\./)*(\.git|/)/?annex/objects/": "a git-annex pointer, not the file that it stands for. Run `git annex get`",
    WEB_PAGE: "a web page, saved in place of the file. Open its URL in a browser, and use the download button there",
    rb"Rar!\x1a\x07": "a RAR archive. Unpack it (`unrar x` or 7-Zip; of several parts, the first), and give its files",
    rb"7z\xbc\xaf\x27\x1c": "a 7z archive. Unpack it (`7z x`), and give its files",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it (`zstd -d`), and give what it holds",
    rb"%PDF-": "a PDF document. Give the data as a file of its own",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook or another Office file. Save the sheet as 'CSV UTF-8'",
    rb"(?s)PK\x03\x04.{26}(\[Content_Types\]\.xml|_rels/|docProps/|xl/|mimetype)": "a workbook. "
    "Save the sheet as 'CSV UTF-8'",
    rb"(?s)PK\x03\x04.{26}[^/]{1,255}/data\.pkl": f"a PyTorch file and so a pickle, {_PICKLE}",
    rb"\x80[\x02-\x05]": f"a pickle, {_PICKLE}",
}


@contextmanager
def atomic_path(target: PathLike) -> Iterator[Path]:
    """Yield a path to write; it takes the place of `target` only when the block succeeds."""
    target = Path(target)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        patiently(lambda: partial.replace(target))
    finally:
        with suppress(OSError):  # which would hide why the write failed
            partial.unlink()


def patiently(action: Callable[[], Outcome]) -> Outcome:
    """Windows refuses to replace a file while another program reads it, and the reverse. Most soon finish."""
    for seconds in (0.01, 0.05, 0.2, 0.5):
        with suppress(PermissionError):
            return action()
        time.sleep(seconds)
    return action()


def partial_of(path: Path) -> str | None:
    """If `atomic_path` named this file, the name of its target."""
    found = _PARTIAL_NAME.fullmatch(path.name)
    return found[1] if found else None


def clear_partials(target: Path) -> None:
    """Remove the partial files that killed writers of `target` left. The caller holds a lock on it."""
    for path in target.parent.glob(f".*{PARTIAL}"):
        if partial_of(path) == target.name:
            path.unlink()


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(text.encode())


def json_text(value: Any, indent: int | None = 1) -> str:
    """Strict JSON: NaN and infinity raise."""
    separators = (",", ":") if indent is None else None
    return json.dumps(value, indent=indent, separators=separators, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: PathLike, value: Any, indent: int | None = 1) -> None:
    write_text(path, json_text(value, indent))


def check_size(path: Path, limit: int = MAX_TEXT_BYTES) -> None:
    if not path.is_file():
        raise InputError(f"{path} is {'not a file' if path.exists() else 'not there'}. Check the path.")
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB for this kind of file.")


def explain_unreadable(path: Path) -> str | None:
    """If no reader takes this kind of file, say what it is and what to do. Zip, tar and gzip count as readable."""
    if not path.is_file():
        return None
    head = first_bytes(path)
    is_part = re.fullmatch(r"(?i).*\.(z\d\d+|zip\.\d{3})", path.name) or head.startswith(b"PK\x07\x08")
    if is_part or (path.suffix.casefold() == ".zip" and path.with_suffix(".z01").exists()):
        return (
            f"{path} is one part of a split zip. With all parts in one folder, unpack it (`7z x`), and give its files."
        )
    for start, what in _UNREADABLE.items():
        if re.match(start, head):
            return f"{path} is {what}."
    return None


def check_readable(path: Path) -> None:
    if explanation := explain_unreadable(path):
        raise InputError(explanation)


def not_utf8(path: Path) -> InputError:
    if re.match(rb"(?s)\x1f\x8b|BZh\d1AY|\xfd7zXZ|PK\x03\x04|.{257}ustar", first_bytes(path)):
        return InputError(f"{path} is an archive, or compressed. Unpack it, and give what it holds.")
    return InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').")


def read_text(path: PathLike, limit: int = MAX_TEXT_BYTES) -> str:
    path = Path(path)
    check_size(path, limit)
    check_readable(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8(path) from None


def read_json(path: PathLike) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, where: object) -> Any:
    """A repeated key is an error, since the parser would silently keep the last. An output's stamp is left out."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        merged = dict(pairs)
        if len(merged) < len(pairs):
            repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
            raise InputError(f"{where} lists {listed(repeated)} twice. Keep one of each.")
        if KEY in merged and STAMP.fullmatch(str(merged[KEY])):
            del merged[KEY]
        return merged

    if KEY not in text:
        with suppress(ValueError):  # three times quicker on scores. What it refuses, `json` reads or explains
            return jiter.from_json(text.encode(), catch_duplicate_keys=True)
    try:
        return json.loads(text, object_pairs_hook=refuse_repeats)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{where} is nested too deeply to be a file that vsumbench reads.") from None
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}.") from None


def read_json_lines(path: PathLike) -> list[Any]:
    return list(parse_json_lines(read_text(path), path).values())


def parse_json_lines(text: str, path: PathLike) -> dict[str, Any]:
    """Map each line's place (`FILE, line N`) to its JSON value. Empty lines are skipped."""
    lines = {f"{path}, line {number}": line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    return {where: parse_json(line, where) for where, line in lines.items()}


def check_format(document: object, name: str, version: int, where: object) -> None:
    """Accept one of our own documents, at this version or an earlier one."""
    found = document.get("format") if isinstance(document, Mapping) else None
    if not isinstance(document, Mapping) or found != name:
        raise InputError(f"{where} is not a {name} file (its format is {found!r}).")
    if document.get("version") not in range(1, version + 1):
        raise InputError(
            f"{where} has version {document.get('version')!r} of {name}; this release reads up to "
            f"version {version}. Upgrade vsumbench."
        )


@lru_cache(maxsize=64)
def _adapter(schema: Any) -> Any:
    """Making one takes milliseconds, and a board has hundreds of documents."""
    from pydantic import TypeAdapter

    return TypeAdapter(schema)


def validated(schema: type[Schema], document: object, where: object) -> Schema:
    """Check a document against a pydantic model or a dataclass, and name the fields that are wrong."""
    from pydantic import ValidationError

    try:
        return _adapter(cast(Hashable, schema)).validate_python(document)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"{where}: {listed(faults, 3)}.") from None


def first_bytes(path: Path, count: int = 1024) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def has_format(path: Path, name: str) -> bool:
    """Whether a file begins like one of our JSON documents of this format."""
    return path.is_file() and re.match(rb'\s*{\s*"format":\s*"%b"' % name.encode(), first_bytes(path)) is not None


def remembered_sha256(path: Path) -> str:
    """For a large file that is asked about often. It is read again only if its size or time has changed."""
    return _sha256_as_of(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns)


@lru_cache(maxsize=4096)
def _sha256_as_of(path: Path, size: int, modified: int) -> str:
    return sha256(path)


def sha256(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def as_paths(given: PathLike | Iterable[PathLike] | None) -> list[Path]:
    """For a parameter that takes one path or several."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given or ()))


def visible(folder: Path) -> list[Path]:
    """A folder's entries, without hidden files and macOS's leftovers."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def wanted_files(folder: Path, is_wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files of a folder and its sub-folders. If there are any, the other files are named in the log."""
    files = list(_walk(folder, set()))
    wanted = list(filter(is_wanted, files))
    if wanted and (others := sorted(set(files) - set(wanted))):
        names = listed((repr(str(path.relative_to(folder))) for path in others), 3)
        log.info("Skipped %s in %s: %s.", counted(len(others), "other file"), folder, names)
    return wanted


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in visible(folder):
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:  # a link may lead in a circle
            yield from _walk(path, seen)


def shipped(name: str) -> Path:
    """`datasets` or `leaderboards`: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_shipped" / name
    return installed if installed.is_dir() else package.parent / name
