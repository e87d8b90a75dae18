"""What each model's authors released, and where each fold's file is in it."""

import logging
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vsumbench.core.array_files import damage_named
from vsumbench.core.choices import EpochChoice, SettingsChoice
from vsumbench.core.errors import InputError, MissingDataError, listed
from vsumbench.core.files import atomic_path, visible
from vsumbench.core.spec import Download, Remote, published
from vsumbench.store.backings import GOOGLENET
from vsumbench.store.downloads import download

log = logging.getLogger("vsumbench")

File = Path | zipfile.Path
_TITLES = {"tvsum": "TVSum", "summe": "SumMe"}


@dataclass(frozen=True)
class Release:
    """One checkpoint for each fold of a split."""

    model: str
    layout: str  # the end of a file's path; * stands for any part of a name
    split: str
    epoch: EpochChoice
    licence: str
    expected_f: Mapping[str, float | None]  # the authors' figure, for each dataset that it has files for
    archive: Remote | None = None
    chosen_by: Mapping[str, str] = field(default_factory=dict)  # the settings that tell it from the model's others
    protocol: str | None = None  # of the authors' code, if it is not the dataset's own
    settings_choice: SettingsChoice | None = None
    first_fold: int = 0
    features: str = GOOGLENET

    def path_of(self, dataset: str, fold: int) -> str:
        return self.layout.format(dataset=dataset, Dataset=_TITLES.get(dataset), fold=fold + self.first_fold)

    def matches(self, file: File, dataset: str, fold: int) -> bool:
        pattern = re.escape(self.path_of(dataset, fold)).replace(r"\*", "[^/]*")
        return bool(re.search(f"/{pattern}$", str(file).replace("\\", "/"), re.IGNORECASE))


_PGL_SUM = Release(
    "pgl-sum",
    "table4_models/{Dataset}/split{fold}/*",
    "pgl-sum",
    "loss",
    "non-commercial",
    {"tvsum": 0.610, "summe": 0.556},
    published("https://zenodo.org/record/5635735/files/pretrained_models.zip"),
    {"table": "4"},
)
_VASNET = Release(
    "vasnet",
    "{dataset}_splits_{fold}_*.tar.pth",
    "vasnet",
    "test",
    "MIT",
    {"tvsum": 0.61428, "summe": 0.49631},
    published("https://kingston.box.com/shared/static/2u2nqelxsptzefp1mno4z28kimmbljw2.zip", name="vasnet_models.zip"),
    protocol="vasnet",
)


def _dsnet(kind: str, folder: str, address: str, expected_f: Mapping[str, float]) -> Release:
    archive = published(f"https://www.dropbox.com/s/{address}/{folder}.zip?dl=1", name=f"{folder}.zip")
    layout = folder + "/checkpoint/{dataset}.yml.{fold}.pt"
    return Release("dsnet", layout, "dsnet", "test", "MIT", expected_f, archive, {"kind": kind}, "dsnet")


def _mrhisum(model: str, file: str, drive_id: str) -> Release:
    remote = published(f"https://drive.google.com/uc?id={drive_id}", name=file)
    return Release(model, file, "official", "validation", "non-commercial", {"mrhisum": None}, remote, features="yt8m")


RELEASES = (
    _PGL_SUM,
    replace(
        _PGL_SUM,
        layout="table3_models/{Dataset}/split{fold}/*",
        epoch="test",
        expected_f={"tvsum": 0.627, "summe": 0.571},
        chosen_by={"table": "3"},
    ),
    Release(
        "ca-sum",
        "pretrained_models/{Dataset}/split{fold}/*",
        "pgl-sum",
        "loss",
        "non-commercial",
        dict.fromkeys(_TITLES),
        published("https://zenodo.org/record/6562992/files/icmr22_zenodo_pretrained_models.zip"),
        settings_choice="test",  # sigma, by the mean scores of the test videos
    ),
    _VASNET,
    replace(
        _VASNET,
        layout="{dataset}_aug_splits_{fold}_*.tar.pth",
        split="vasnet-augmented",
        expected_f=dict.fromkeys(_TITLES),
    ),
    _dsnet("anchor-based", "pretrain_ab_basic", "0jwn4c1ccjjysrz", {"tvsum": 0.6205, "summe": 0.5019}),
    _dsnet("anchor-free", "pretrain_af_basic", "2hjngmb0f97nxj0", {"tvsum": 0.6186, "summe": 0.5118}),
    Release(
        "csta", "{Dataset}/split{fold}.pt", "csta", "test", "MIT", dict.fromkeys(_TITLES), protocol="csta", first_fold=1
    ),
    _mrhisum("pgl-sum-mrhisum", "pgl_sum3_best_f1.pkl", "1w_IZ10Iyo6a78UVZZGtKQs3mme-aDK9R"),
    _mrhisum("vasnet-mrhisum", "vasnet1_best_f1.pkl", "1-sXg7DId2sIq_Ii8uUDKAbfz9TDSFItM"),
)
_ARCHIVES = {release.archive.name for release in RELEASES if release.archive}


def releases_of(model: str, dataset: str, settings: Mapping[str, object]) -> list[Release]:
    """Those with files for this dataset that the settings allow. The default comes first."""
    if not (own := [release for release in RELEASES if release.model == model]):
        having = dict.fromkeys(release.model for release in RELEASES)
        raise InputError(f"The authors of {model} released no weights for any split. These did: {listed(having, 9)}.")
    if dataset not in own[0].expected_f:
        raise InputError(f"The released weights of {model} are for {listed(own[0].expected_f)}, not for {dataset}.")
    wanted = {name: str(value) for name, value in settings.items()}
    if found := [release for release in own if wanted.items() <= release.chosen_by.items()]:
        return found
    choices = [f"{name}={value}" for release in own for name, value in release.chosen_by.items()]
    advice = f"Only {' or '.join(choices)} can be set." if choices else "Set none."
    raise InputError(f"Released weights have their authors' settings. {advice}")


def located(releases: Sequence[Release], source: Path, dataset: str) -> tuple[Release, list[File]]:
    """The first release that `source` has, and the files to look in. A new folder gets the first one's download."""
    for release in releases:
        files = list(_files_in(source, release))
        if any(release.matches(file, dataset, fold) for file in files for fold in range(5)):
            return release, files
    release = releases[0]
    has_others = source.is_file() or (source.is_dir() and not {path.name for path in visible(source)} <= _ARCHIVES)
    if release.archive is None or has_others or (source / release.archive.name).exists():
        advice = "Keep the authors' names of folders and files."
        advice += " To download them, give a new folder." if release.archive else " They publish no address for them."
        raise MissingDataError(f"{source} has no file such as {release.path_of(dataset, 0)}. {advice}")
    _download(release, replace(release.archive, dataset=dataset), source)
    return release, list(_files_in(source, release))


def file_of_fold(release: Release, files: Sequence[File], dataset: str, fold: int, source: Path) -> File:
    found = [file for file in files if release.matches(file, dataset, fold)]
    if not found:
        raise MissingDataError(f"{source} has no {release.path_of(dataset, fold)}. Get the authors' files again.")
    if len(found) > 1:
        raise InputError(f"Fold {fold} has several files: {listed(map(str, found), 3)}. Keep one.")
    return found[0]


def _files_in(source: Path, release: Release) -> Iterator[File]:
    """The authors' zip is read where it lies. Paths are absolute, since the folders above a file say what it is."""
    source = source.resolve()
    archive = source / release.archive.name if release.archive and source.is_dir() else source
    loose = [path for path in sorted(source.rglob("[!.]*")) if path.is_file()] if source.is_dir() else [source]
    yield from (path for path in loose if path.is_file())
    unpacked = any(release.matches(path, dataset, 0) for path in loose for dataset in release.expected_f)
    if archive.suffix == ".zip" and archive.is_file() and not unpacked:
        with damage_named(archive):
            zipped = zipfile.ZipFile(archive)
        members = (zipfile.Path(zipped, name) for name in zipped.namelist())
        yield from (member for member in members if member.is_file() and not member.name.startswith("."))


def _download(release: Release, remote: Remote, folder: Path) -> None:
    advice = f"Get {remote.urls[0]} in another way, and put it in {folder} as {remote.name}."
    [file] = download(Download(f"the released weights of {release.model}", [remote], advice=advice))
    with atomic_path(folder / remote.name) as partial:
        shutil.move(file, partial)
    log.info("The authors' files are in %s. Their licence: %s.", folder, release.licence)
