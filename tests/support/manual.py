"""Finding the examples of the manual and the docstrings, and running them."""

import ast
import re
import shlex
import subprocess
import textwrap
from pathlib import Path
from typing import NamedTuple

BLOCK = re.compile(
    r"(?P<marks>(?:^<!-- .+ -->\n+)*)^```(?P<language>\w*)\n(?P<code>(?:.*\n)*?)```",
    re.MULTILINE,
)
# A line with its continuations, or with its here-document.
_COMMAND = re.compile(r".*<<'?(\w+)'?\n(?:.*\n)*?\1\n|(?:.*\\\n)*.*\n")
_NEEDS_A_SHELL = re.compile(r"[|&;<>$`*?~{]")
_DOCSTRING_EXAMPLE = re.compile(r"^Examples?:\n(?:.*\n)*? *```python\n((?:.*\n)*?) *```", re.MULTILINE)


class Example(NamedTuple):
    language: str
    code: str
    needs_real_data: bool = False
    printed: str = ""

    def steps(self):
        """What it does, whatever its comments and spacing: each command, or the whole of a Python block."""
        if self.language == "python":
            return {ast.dump(ast.parse(self.code))}
        return {command if "<<" in command else shlex.join(_words(command)) for command in _commands(self.code)}


def page_examples(page):
    """The sh and Python blocks that are not marked `not run`, each with the `printed` block that follows it."""
    examples, is_run = [], False
    for block in BLOCK.finditer(page.read_text()):
        marks, language, code = block.groups()
        if language in ("sh", "python"):
            is_run = "<!-- not run: " not in marks
            if is_run:
                examples.append(Example(language, code, "<!-- needs real data -->" in marks))
        elif "<!-- printed -->" in marks:
            assert is_run and examples[-1].language == "sh", f"{page}: a printed block must follow commands that run"
            examples[-1] = examples[-1]._replace(printed=examples[-1].printed + code)
    return examples


def docstring_examples(package):
    """{file::name: the fenced code of its `Example:` section, if any}, read without importing anything."""
    examples = {}
    for path in sorted(package.rglob("*.py")):
        if "Example" not in (source := path.read_text()):
            continue
        for node in ast.walk(ast.parse(source)):
            docstring = ast.get_docstring(node) if isinstance(node, ast.FunctionDef | ast.ClassDef) else None
            if docstring and re.search(r"^Examples?:$", docstring, re.MULTILINE):
                name = f"{path.relative_to(package).as_posix()}::{node.name}"
                found = _DOCSTRING_EXAMPLE.search(docstring)
                name += f":{node.lineno}" if name in examples else ""
                examples[name] = textwrap.dedent(found[1]) if found else ""
    return examples


def run_shell(code, cli):
    """Runs a block and returns what it printed. Plain `vsumbench` commands run in this process, which is far faster."""
    commands = _commands(code)
    # Any other command might leave the shell a variable or a folder for the next.
    if not all(command.startswith(("vsumbench ", "cat ", "echo ", "printf ")) for command in commands):
        return _in_bash(code)
    return "".join(_run_command(command, cli) for command in commands)


def lines_not_in(shown, printed):
    """The lines of a page's block that a command did not print, or not in that order."""
    remaining = [line.rstrip() for line in printed.splitlines()]
    missing = []
    for line in filter(None, map(str.rstrip, shown.splitlines())):
        if line in remaining:
            remaining = remaining[remaining.index(line) + 1 :]
        else:
            missing.append(line)
    return missing


def _commands(code):
    commands = (found[0] for found in _COMMAND.finditer(code))
    return [command for command in commands if command.strip() and not command.startswith("#")]


def _words(command):
    return shlex.split(command.replace("\\\n", ""), comments=True)


def _run_command(command, cli):
    # In the middle of a word, `#` begins a comment for shlex but not for a shell.
    if not command.startswith("vsumbench ") or re.search(r"\S#", command):
        return _in_bash(command)
    arguments, target = _words(command)[1:], None
    if arguments[-2:-1] == [">"]:
        *arguments, _, target = arguments
    if any(map(_NEEDS_A_SHELL.search, arguments)):
        return _in_bash(command)
    said = cli(*arguments)
    if target is None:
        return said.out + said.err
    Path(target).write_text(said.out)
    return said.err


def _in_bash(code):
    run = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, f"{code}\n{run.stderr}"
    return run.stdout + run.stderr
