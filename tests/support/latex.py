"""Runs pdfLaTeX and BibTeX on what the package writes."""

import re
import shutil
import subprocess

from support.real_data import lacking


def run_tex(folder, *command):
    if not all(map(shutil.which, ("pdflatex", "bibtex"))):
        lacking("pdflatex and bibtex are not on PATH; install texlive-latex-recommended to compile tables")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def compiled(folder, body, packages=""):
    """The log of an article with this body."""
    preamble = f"\\documentclass{{article}}\\usepackage{{{packages}}}"
    (folder / "paper.tex").write_text(f"{preamble}\n\\begin{{document}}\nText.\n{body}\n\\end{{document}}\n")
    run_tex(folder, "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex")
    return (folder / "paper.log").read_text(errors="replace")


def compile_table(path):
    """With only the packages that its first line asks for. It must fit the page and lose no character."""
    packages = re.match(r"% Needs \\usepackage\{(.*)\}", path.read_text())[1]
    log = compiled(path.parent, f"\\input{{{path.name}}}", packages)
    assert re.findall(r"Float too large.*|Missing character.*|Overfull .vbox.*|Overfull .hbox \(\d\d+.*", log) == []
