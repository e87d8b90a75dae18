"""MkDocs hook: the pages that are not files in docs/. They come from the repository, the code and the boards."""

import os
import posixpath
import re
import tempfile
from pathlib import Path

import typer
from mkdocs.structure.files import File
from typer.cli import get_docs_for_click

import vsumbench as vb
from vsumbench.cli.main import build_command
from vsumbench.leaderboard.site import write_site

ROOT = Path(__file__).resolve().parents[2]
CARDS = {f"datasets/{card.parent.name}.md": card for card in sorted(ROOT.glob("datasets/*/README.md"))}
# By their path in the site.
BORROWED = {
    "index.md": ROOT / "README.md",
    "changelog.md": ROOT / "CHANGELOG.md",
    "contributing.md": ROOT / "CONTRIBUTING.md",
    **CARDS,
}
# The pages of the Python reference, with the packages whose public names each one holds.
PYTHON_PAGES = {
    "Scoring and tables": ("scoring", "paper", "report"),
    "Metrics on arrays": ("metrics",),
    "Data and splits": ("store", "formats"),
    "Training": ("baselines", "classification"),
    "Building datasets": ("builders",),
    "Leaderboards": ("leaderboard",),
    "Types and errors": ("core",),
}
LINK = re.compile(r"(?<=\]\()(?!https?:|#)[^)#\s]+")


def python_page_path(title):
    return f"reference/{title.lower().replace(' ', '-')}.md"


def on_config(config):
    listed = {
        "Dataset cards": list(CARDS),
        "Models": [f"models/{page.name}" for page in sorted(ROOT.glob("docs/models/*.md"))],
        "Python": [{title: python_page_path(title)} for title in PYTHON_PAGES],
    }
    for chapter in config.nav:
        for pages in chapter.values():
            for page in pages if isinstance(pages, list) else ():
                page.update({title: listed[title] for title in page.keys() & listed.keys()})


def on_files(files, config):
    contents = {path: source.read_text(encoding="utf-8") for path, source in BORROWED.items()}
    contents["reference/commands.md"] = command_reference()
    contents |= {python_page_path(title): python_reference(title) for title in PYTHON_PAGES}
    for page in (*BORROWED.values(), *ROOT.glob("docs/**/*.md")):
        for link in LINK.findall(page.read_text(encoding="utf-8")):
            if (path := site_path(page.parent / link)).startswith("files/"):
                contents[path] = (page.parent / link).read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        write_site(folder, repository=config.repo_url)
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            contents[f"boards/{path.relative_to(folder).as_posix()}"] = path.read_bytes()
    for path, content in contents.items():
        files.append(File.generated(config, path, content=content))


def on_page_markdown(markdown, page, **_):
    """Links are written to work in the repository. In the site, the borrowed pages lie elsewhere."""
    here = page.file.src_uri
    folder = BORROWED.get(here, ROOT / "docs" / here).parent
    return LINK.sub(
        lambda link: posixpath.relpath(site_path(folder / link[0]), posixpath.dirname(here) or "."), markdown
    )


def site_path(file):
    """A linked file that is no page, such as the licence, is served as text."""
    file = Path(os.path.normpath(file))
    if file.is_relative_to(ROOT / "docs"):
        return file.relative_to(ROOT / "docs").as_posix()
    pages = {source: path for path, source in BORROWED.items()}
    return pages.get(file, f"files/{file.relative_to(ROOT).as_posix()}.txt")


def command_reference():
    command = build_command()
    for group in (command, *command.commands.values()):
        for each in getattr(group, "commands", {}).values():
            each.short_help = each.help.partition("\n")[0]  # otherwise it is cut at 45 characters
    return get_docs_for_click(obj=command, ctx=typer.Context(command), name="vsumbench", title="Commands")


def python_reference(title):
    import vsumbench.metrics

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
