import re
import shutil

import numpy as np
import pytest

from vsumbench.core.arrays import named_digest
from vsumbench.core.files import shipped


def failure(toy, cli):
    return cli("leaderboard", "check", "--boards", toy.boards, code=1).out


def nudge(values, key):
    values[key] += 1e-6


def nudge_interval(entry):
    nudge(entry["result"]["intervals"]["f1"], 0)


EDITS = {
    "kendall mean is": lambda entry: nudge(entry["result"]["metrics"], "kendall"),
    "f1 low is": nudge_interval,
    "run 0 f1 is": lambda entry: nudge(entry["result"]["runs"][0]["metrics"], "f1"),
    "in fold 4 map15 is": lambda entry: nudge(entry["result"]["videos"][-1], "map15"),
    "shifted metrics f1 is": lambda entry: nudge(entry["result"]["shifted"]["metrics"], "f1"),
    "shifted videos": lambda entry: nudge(entry["result"]["shifted"]["videos"][0], "kendall"),
    "shifted row has other videos": lambda entry: entry["result"]["shifted"]["videos"].pop(),
    "spearman is missing": lambda entry: entry["result"]["metrics"].pop("spearman"),
    "number of videos is 16": lambda entry: entry["result"]["videos"].insert(0, entry["result"]["videos"][0]),
    "signature is toy": lambda entry: entry["result"].update(signature="toy|videos:1/1|standard.v1"),
    "3 seeds but holds 1 run": lambda entry: entry["result"].update(runs=3 * entry["result"]["runs"]),
    "submitted with": lambda entry: entry["result"]["provenance"].update(epoch="last"),
    "held_out is checked": lambda entry: entry["result"]["provenance"].update(held_out="checked"),
    "not finite": lambda entry: entry["result"]["videos"][0].update(f1=float("nan")),
    "Upgrade vsumbench": lambda entry: entry.update(version=99),
}


@pytest.mark.parametrize("message", EDITS)
def test_an_edited_entry_fails_and_is_named(toy, cli, message):
    other, entry = toy.submit("other"), toy.submit(epoch_choice="test")
    toy.edit(toy.entries / f"{entry.id}.json", EDITS[message])
    out = failure(toy, cli)
    assert message in out and f"toy/entries/{entry.id}.json" in out and other.id not in out


def test_an_edited_reference_video_fails(toy, cli):
    toy.edit(toy.boards / "toy" / "board.json", lambda b: nudge(b["references"]["human"]["videos"][3], "f1"))
    assert re.search(r"references human videos video_\d+ in fold 1 f1 is", failure(toy, cli))


def test_an_edited_prediction_fails_even_if_no_figure_moves(toy, cli):
    entry = toy.submit()
    path = toy.entries / entry.predictions_file
    arrays = dict(np.load(path))
    arrays["run0"][0] = np.nextafter(arrays["run0"][0], 9)
    np.savez(path, **arrays)
    assert "not the ones that were submitted" in failure(toy, cli)


def test_other_predictions_fail_even_with_their_digest(toy, cli):
    entry = toy.submit()
    arrays = dict(np.load(toy.entries / entry.predictions_file))
    arrays["run0"] = arrays["run0"][::-1]
    digest = named_digest(arrays)
    np.savez(toy.entries / f"{entry.id}.{digest[:8]}.npz", **arrays)
    toy.edit(toy.entries / f"{entry.id}.json", lambda content: content.update(predictions=digest))
    assert "f1 mean is" in failure(toy, cli)


def test_damaged_missing_and_copied_files_fail(toy, cli):
    cut, gone, copied = map(toy.submit, ("cut", "gone", "copied"))
    assert "ok" in cli("leaderboard", "check", "--boards", toy.boards / "toy").out
    (toy.entries / cut.predictions_file).write_bytes((toy.entries / cut.predictions_file).read_bytes()[:999])
    (toy.entries / gone.predictions_file).unlink()
    shutil.copy(toy.entries / f"{copied.id}.json", toy.entries / "again.json")
    out = failure(toy, cli)
    assert "damaged or cut short" in out and "not there" in out and "again.json" in out


def test_an_edited_or_lost_board_fails(toy, cli):
    toy.submit()
    path = toy.boards / "toy" / "board.json"
    toy.edit(path, lambda board: nudge(board["references"]["human"]["metrics"], "f1"))
    assert "references human f1 mean is" in failure(toy, cli)
    toy.edit(path, lambda board: board.update(protocol="ca-sum"))
    assert "another signature" in failure(toy, cli)
    path.unlink()
    assert "board.json is not there" in failure(toy, cli)


def test_nothing_checked_is_no_pass(cli, tmp_path):
    assert "holds no boards" in cli("leaderboard", "check", "--boards", tmp_path, code=2).err
    assert "tvsum" in cli("leaderboard", "check", "tvsum-canonical", code=2).err.casefold()


def test_a_board_without_data_is_not_checked_and_the_others_are(toy, cli):
    shutil.copytree(shipped("leaderboards") / "qfvs", toy.boards / "qfvs")
    entry, check = toy.submit(), ("leaderboard", "check", "--boards", toy.boards)
    out, err = vars(cli(*check)).values()
    assert re.search(r"qfvs +not checked +0\ntoy +ok +1", out) and "qfvs: not checked." in err
    shutil.copytree(shipped("leaderboards") / "qvhighlights-val", toy.boards / "qvhighlights-val")
    assert re.search(r"toy +ok", cli(*check, code=2).out)  # an entry went unchecked
    toy.edit(toy.entries / f"{entry.id}.json", nudge_interval)
    assert "f1 low is" in cli(*check, code=1).out
