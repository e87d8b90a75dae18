"""Builds the manual's site into site/, and fails on a broken link. With `serve`, it previews the site instead.

Zensical runs no hooks, so every page is first gathered in build/manual/: those of docs/, and those that come from
the rest of the repository, the code and the boards.
"""

import os
import posixpath
import re
import shutil
import subprocess
import sys
from pathlib import Path

import typer
from tables import with_tables
from typer.cli import get_docs_for_click

import vsumbench as vb
import vsumbench.metrics
from vsumbench.cli.main import build_command
from vsumbench.leaderboard.site import write_site

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
GATHERED = ROOT / "build" / "manual"
# Each file's path in the site.
PATHS = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "CONTRIBUTING.md": "contributing.md",
    **{card: f"datasets/{card.parent.name}.md" for card in ROOT.glob("datasets/*/README.md")},
    **{
        file: file.relative_to(DOCS).as_posix() for kind in ("**/*.md", "images/*", "*.css") for file in DOCS.glob(kind)
    },
}
# The pages of the Python reference, with the packages whose public names each one holds.
PYTHON_PAGES = {
    "Scoring and tables": ("scoring", "paper", "report"),
    "Metrics on arrays": ("metrics",),
    "Data and splits": ("store", "formats"),
    "Training": ("baselines", "classification"),
    "Building datasets": ("builders",),
    "Summaries to watch": ("watching",),
    "Leaderboards": ("leaderboard",),
    "Types and errors": ("core",),
}
LINK = re.compile(r"(?<=\]\()(?!https?:|#)[^)#\s]+")


def gather():
    shutil.rmtree(GATHERED, ignore_errors=True)
    for file, path in PATHS.items():
        write(path, with_tables(with_site_links(file)).encode() if file.suffix == ".md" else file.read_bytes())
    write("reference/commands.md", command_reference().encode())
    for title in PYTHON_PAGES:
        write(f"python/{title.lower().replace(' ', '-')}.md", python_reference(title).encode())
    write_site(GATHERED / "boards", repository=os.environ.get("VSUMBENCH_REPOSITORY"), manual="../index.html")


def write(path, content):
    (GATHERED / path).parent.mkdir(parents=True, exist_ok=True)
    (GATHERED / path).write_bytes(content)


def with_site_links(page):
    """Links are written to work in the repository. A linked file that is no page, such as the licence, becomes text."""

    def site_link(link):
        file = Path(os.path.normpath(page.parent / link[0]))
        path = PATHS.get(file, f"files/{file.relative_to(ROOT).as_posix()}.txt")
        if file not in PATHS:
            write(path, file.read_bytes())
        return posixpath.relpath(path, posixpath.dirname(PATHS[page]) or ".")

    return LINK.sub(site_link, page.read_text(encoding="utf-8"))


def command_reference():
    command = build_command()
    for group in (command, *command.commands.values()):
        for each in getattr(group, "commands", {}).values():
            each.short_help = each.help.partition("\n")[0]  # otherwise it is cut at 45 characters
    return get_docs_for_click(obj=command, ctx=typer.Context(command), name="vsumbench", title="Commands")


def python_reference(title):
    objects = [getattr(vb, name) for name in (*vb.__all__, "Network", "TorchMetric") if name != "__version__"]
    objects += [getattr(vsumbench.metrics, name) for name in vsumbench.metrics.__all__]
    by_package = {package: [] for packages in PYTHON_PAGES.values() for package in packages}
    for each in objects:
        by_package[each.__module__.split(".")[1]].append(each)
    shown = [each for package in PYTHON_PAGES[title] for each in by_package[package]]
    shown.sort(key=lambda each: (isinstance(each, type), each.__name__))
    where = "vsumbench.metrics" if title == "Metrics on arrays" else "vsumbench"
    opening = f"# {title}\n\nThese names are in `{where}`. The examples assume `import vsumbench as vb`.\n\n"
    return opening + "\n\n".join(f"::: {each.__module__}.{each.__name__}" for each in shown)


if __name__ == "__main__":
    gather()
    arguments = sys.argv[1:] or ["build", "--clean", "--strict"]
    sys.exit(subprocess.run([sys.executable, "-m", "zensical", *arguments], cwd=ROOT).returncode)
