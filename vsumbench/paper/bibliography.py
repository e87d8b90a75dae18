"""BibTeX for the datasets, splits, protocols and methods behind a name or a result."""

import os
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vsumbench.baselines.models import model_names
from vsumbench.baselines.papers import METHODS, method_papers
from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError, unknown_name
from vsumbench.core.files import PathLike
from vsumbench.core.outputs import OutputFile
from vsumbench.core.provenance import Provenance
from vsumbench.core.spec import Citation, builtin_names, dataset_spec, generated_names
from vsumbench.core.version import __version__
from vsumbench.formats.run_folder import SPLIT, recorded_config
from vsumbench.formats.split_files import read_split_file
from vsumbench.leaderboard.reproduce import baseline_of
from vsumbench.report.cells import latex_text, printable
from vsumbench.scoring.boards.folder import REPORTED, SPLIT_FILE, Board, open_boards, read_board_file
from vsumbench.scoring.boards.schema import Entry, Reported
from vsumbench.scoring.inputs import open_input
from vsumbench.scoring.method import Method
from vsumbench.scoring.protocols import ALIASES, CITATIONS, PROTOCOLS, get_protocol
from vsumbench.scoring.result import Result
from vsumbench.store.manifest import manifest
from vsumbench.store.named_splits import open_split

TOOL = "vsumbench"
TOOL_CITATION = Citation(
    "misc",
    TOOL,
    {
        "author": "{The vsumbench maintainers}",
        "title": "vsumbench: datasets, splits, scoring and baselines for video summarization",
        "note": f"Version {__version__}",
    },
)


@dataclass
class Bibliography:
    """References. `str()` of it is BibTeX, with each entry once, under a comment that says what it is cited for."""

    citations: dict[str, Citation] = field(default_factory=dict)  # by key
    cited_for: dict[str, list[str]] = field(default_factory=dict)
    lacking: list[str] = field(default_factory=list)  # what has no reference on record

    @property
    def notes(self) -> list[str]:
        """What the user must add by hand."""
        notes = [f"No reference is on record for {'; '.join(self.lacking)}."] if self.lacking else []
        for key, citation in self.citations.items():
            if key != TOOL and (missing := _missing(citation.fields)):
                notes.append(f"{key} lacks the paper's {', '.join(missing)}. Complete it from the paper.")
        return notes

    def __str__(self) -> str:
        blocks = [
            f"{_comment('For ' + '; '.join(self.cited_for[key]) + '.')}\n{_bibtex(c)}"
            for key, c in self.citations.items()
        ]
        return "\n\n".join(filter(None, [*blocks, "\n".join(map(_comment, self.notes))])) + "\n"

    def save(self, path: PathLike, *, replace: bool = False) -> None:
        """Write a .bib file. It overwrites only its own earlier output, unless `replace` is true."""
        OutputFile(Path(path), "cite", replace).write(str(self))

    def add(self, purpose: str, citations: Iterable[Citation | None]) -> None:
        found = list(filter(None, citations))
        if not found and purpose not in self.lacking:
            self.lacking.append(purpose)
        for citation in found:
            self.citations.setdefault(citation.key, citation)
            if purpose not in self.cited_for.setdefault(citation.key, []):
                self.cited_for[citation.key].append(purpose)


def _missing(fields: Mapping[str, str]) -> list[str]:
    known = {
        "authors": not fields.get("author", "others").endswith("others"),
        "title": len(fields.get("title", "").split()) > 2,  # a shorter one is only a dataset's or a method's name
        "year": "year" in fields,
    }
    return [name for name in known if not known[name]]


def _comment(text: str) -> str:
    # BibTeX has no comments. It skips text between entries, but begins an entry at any @.
    return textwrap.fill(printable(text).replace("@", " at "), 120, initial_indent="% ", subsequent_indent="% ")


def _bibtex(citation: Citation) -> str:
    fields = dict(citation.fields)
    if "author" not in fields:
        fields["key"] = citation.key  # styles sort by this
    lines = [f"  {name} = {{{_field(name, value)}}}," for name, value in fields.items()]
    return "\n".join([f"@{citation.kind}{{{citation.key},", *lines, "}"])


def _field(name: str, value: str) -> str:
    if name in ("url", "doi", "pages"):  # these and the authors are never a user's text
        return value
    if name == "author":
        # BibTeX abbreviates a name to its first byte, unless that letter is in braces.
        return re.sub(r"[^\x00-\x7f]", r"{\g<0>}", value)
    # BibTeX counts braces even after a backslash.
    text = latex_text(value).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
    return f"{{{text}}}" if name == "title" else text  # so that styles keep the capitals of TVSum


def cite(*sources: Result | PathLike, boards_folder: PathLike | None = None) -> Bibliography:
    """Collect BibTeX for the datasets, splits, protocols and methods behind names and results.

    Nothing is downloaded, and no field is guessed, so some entries are incomplete.

    Args:
        *sources: Names of datasets, models or protocols, `"vsumbench"`, run folders, predictions, `Result`s, saved
            results, `"BOARD"` or `"BOARD:ENTRY"`. A name comes before a path, so write `"./vasnet"` for a folder.
        boards_folder: Where the boards are. By default, the shipped ones.

    Returns:
        A `Bibliography`. Print it for BibTeX, or call its `save`. Its `notes` say what you must complete.

    Example:
        ```python
        references = vb.cite("tvsum", "vasnet")
        references.save("references.bib")
        ```
    """
    found = Bibliography()
    given = [each for source in sources for each in (source if isinstance(source, list | tuple) else [source])]
    if not given or not all(isinstance(source, str | os.PathLike | Result) for source in given):
        raise InputError("Give names, paths or results to cite, such as 'tvsum'.")
    for source in given:
        if isinstance(source, str) and _add_name(found, source, boards_folder):
            continue
        opened = open_input(source, boards_folder=boards_folder)
        if opened.board:
            _add_board(found, opened.board, opened.entry)
        elif result := opened.result:
            _add_setting(found, result.dataset, result.split, result.protocol.name)
            _add_provenance(found, result.provenance, result.name)
        else:
            _add_predictions(found, opened.predictions())
        found.add("the scoring", [TOOL_CITATION])
    return found


def _add_name(found: Bibliography, text: str, boards_folder: PathLike | None) -> bool:
    """Returns False if the text is not a name, but may be a path or a board."""
    name, datasets = text.casefold().replace("_", "-"), (*builtin_names(), *generated_names())
    if name == TOOL:
        found.add("the scoring", [TOOL_CITATION])
    elif name in datasets:
        _add_dataset(found, name)
    elif name in METHODS or name in model_names():
        _add_method(found, name)
    elif name in PROTOCOLS or name in ALIASES:
        _add_protocol(found, ALIASES.get(name, name))
    else:
        if re.fullmatch(r"[\w -]+", text) and not Path(text).exists():
            boards = [board.name for board in open_boards(boards_folder)]
            if text not in boards:
                known = dict.fromkeys([*datasets, *model_names(), *METHODS, *PROTOCOLS, *boards])
                raise unknown_name("dataset, method, protocol, board or path", text, known)
        return False
    return True


def _add_dataset(found: Bibliography, name: str) -> None:
    found.add(f"the dataset {name}", [dataset_spec(name).citation])


def _protocol_papers(name: str) -> list[Citation | None]:
    papers: list[Citation | None] = []
    for each in CITATIONS.get(name, ()):
        papers += [each] if isinstance(each, Citation) else method_papers(each) or [dataset_spec(each).citation]
    return papers


def _add_protocol(found: Bibliography, name: str) -> None:
    found.add(f"the protocol {name}", _protocol_papers(name))


def _add_method(found: Bibliography, name: str, paper: str | None = None, code: str | None = None) -> None:
    """If the method's paper is on record, the submitter's text for it is not used."""
    if papers := method_papers(name.casefold()):
        found.add(f"the method {name}", papers)
    elif name in model_names() and not paper:
        found.add(f"the baseline {name}, which has no paper of its own", [TOOL_CITATION])
    else:
        found.add(f"the method {name}", [_as_stated(paper, code) if paper else None])


def _as_stated(paper: str, code: str | None = None) -> Citation:
    """Free text cannot be split into fields without guessing, so it is a note."""
    words = re.findall(r"[a-z0-9]+", paper.casefold())
    note = f"{paper.rstrip('.')}. The code that was run: {code}" if code else paper
    return Citation("misc", "-".join([*words[:2], digest(note)[:4]]), {"note": note})


def _add_setting(found: Bibliography, dataset: str, split: str | None, protocol: str) -> None:
    _add_dataset(found, dataset)
    if split in manifest(dataset, "splits"):
        author = next((name for name in METHODS if f"{split}-".startswith(f"{name}-")), "")
        found.add(f"the split {split}", method_papers(author))
    elif split and dataset in builtin_names() and re.match("augmented|transfer", split):
        try:
            trained_on = open_split(split, dataset).datasets
        except InputError:  # a user's own split, with a name like ours
            trained_on = ()
        for name in trained_on:
            _add_dataset(found, name)
    _add_protocol(found, protocol)


def _add_provenance(found: Bibliography, record: Provenance, name: str, model: str | None = None) -> None:
    for dataset in record.trained_on:
        _add_dataset(found, dataset)
    _add_method(found, model or record.method or name, record.paper, record.code)


def _add_split_file(found: Bibliography, path: Path, dataset: str) -> None:
    for name in read_split_file(path, dataset).datasets if path.is_file() else ():
        _add_dataset(found, name)


def _add_predictions(found: Bibliography, method: Method) -> None:
    run = method.runs[0]
    predictions = run.read()
    if predictions.dataset is None:
        raise InputError(f"{method.path} records no dataset. Cite its dataset and method by name, or its saved result.")
    config = recorded_config(run.folder)
    protocol = run.own_protocol(predictions.dataset) or dataset_spec(predictions.dataset).info.protocol
    _add_setting(found, predictions.dataset, predictions.provenance.split, get_protocol(protocol).name)
    if run.folder:
        _add_split_file(found, run.folder / SPLIT, predictions.dataset)
    model = config.get("model") if config.get("model") in model_names() else None
    _add_provenance(found, predictions.provenance, str(method.path), model)


def _add_board(found: Bibliography, board: Board, only: Entry | None) -> None:
    file = board.file
    # A classification board's protocol is only a way to select frames. Its evaluation comes from SSPVS.
    protocol = get_protocol(file.protocol).name if file.task == "summarization" else "sspvs"
    _add_setting(found, file.dataset, file.split, protocol)
    _add_split_file(found, board.folder / SPLIT_FILE, file.dataset)
    for entry in [only] if only else board.entries():
        _add_provenance(found, entry.provenance, entry.method, baseline_of(entry))
    if only:
        return
    for path in board.paths(REPORTED):
        source = read_board_file(Reported, path)
        # A shipped file is named after its paper's method or protocol.
        known = (method_papers(path.stem) or _protocol_papers(path.stem)) if board.is_shipped else []
        found.add("reported rows", known or [_as_stated(f"{source.name}. {source.paper.rstrip('.')}")])
