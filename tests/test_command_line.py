"""What every command has in common: help and completion."""

import pytest

from vsumbench.cli.main import MODULES, build_command


def all_commands(command, words=()):
    yield words
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from all_commands(subcommand, (*words, name))


def test_each_first_word_loads_the_module_that_has_it():
    assert sorted(word for words in MODULES.values() for word in words) == sorted(build_command().commands)
    for words in MODULES.values():
        assert sorted(build_command(words[0]).commands) == sorted(words)


@pytest.mark.parametrize("words", list(all_commands(build_command())), ids=" ".join)
def test_help_shows_no_flag_as_taking_a_value(cli, words):
    out = cli(*words, "--help").out
    assert "--help" in out and "bool" not in out.lower()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sc", ["score"]),
        ("data ve", ["verify"]),
        ("score x --per-v", ["--per-video"]),
        ("score x --format la", ["latex"]),
        ("score x -d tv", ["tvsum"]),
        ("score x -d tvsum --split canon", ["canonical"]),
        ("score x -d nothing --split c", []),
        ("score x --protocol ca", ["ca-sum"]),
        ("run pgl", ["pgl-sum", "pgl-sum-mrhisum"]),
        ("leaderboard show tvsum-pg", ["tvsum-pgl-sum"]),
    ],
)
def test_completion(cli, monkeypatch, typed, offered):
    monkeypatch.setenv("_VSUMBENCH_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"vsumbench {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert cli().out.split() == offered


def test_choices_are_listed_in_the_help_and_in_a_refusal(cli, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 200)
    assert "terminal|markdown|latex|csv|json" in cli("score", "--help").out
    assert "'paper', 'small'" in cli("run", "ridge", "-d", "demo", "-o", "x", "--preset", "tiny", code=2).err
