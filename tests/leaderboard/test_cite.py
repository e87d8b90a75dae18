import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import vsumbench as vb
from support.latex import compiled, run_tex
from support.made_up import as_lists, community_h5, random_scores
from vsumbench.baselines.models import model_names
from vsumbench.baselines.papers import METHODS, method_papers
from vsumbench.core.spec import builtin_names, dataset_spec
from vsumbench.scoring.boards.folder import open_boards
from vsumbench.scoring.protocols import CITATIONS, PROTOCOLS

STANDARD = {"zhang2016vslstm", "otani2019rethinking", "vsumbench"}


def keys(text):
    return set(re.findall(r"^@\w+\{(.+),$", str(text), re.MULTILINE))


def test_a_name_gives_its_own_paper_once(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "TVSum").mkdir()
    out = cli("cite", "TVSum", "ovp", "youtube", "dr_dsn", "-o", "paper.bib").out
    assert re.findall(r"^@\w+\{(.+),$", out, re.MULTILINE) == ["song2015tvsum", "avila2011vsumm", "zhou2018drdsn"]
    assert (tmp_path / "paper.bib").read_text().startswith(out)
    (tmp_path / "paper.bib").write_text("my own references")
    assert "--replace" in cli("cite", "summe", "-o", "paper.bib", code=2).err
    assert (tmp_path / "paper.bib").read_text() == "my own references"
    assert "Did you mean 'tvsum'" in cli("cite", "tvsun", code=2).err
    assert "no paper" in cli("cite", "ridge").out


def test_a_run_gives_its_model_under_any_name(tmp_path):
    vb.get_data("lab", community_h5(tmp_path / "pool.h5", videos=10))
    vb.run("vslstm", "lab", tmp_path / "run", split="canonical-2fold", preset="small", settings={"epochs": 1}, name="x")
    found = vb.cite(tmp_path / "run")
    assert keys(found) == STANDARD and "the method vslstm" in found.cited_for["zhang2016vslstm"]
    assert found.notes == ["No reference is on record for the dataset lab."]


def test_a_result_gives_its_dataset_split_protocol_and_method(stand_in, tmp_path):
    (scores := tmp_path / "scores.json").write_text(json.dumps(as_lists(random_scores(vb.load("summe")))))
    result = vb.evaluate(scores, "summe", split="pgl-sum", protocol="csta")
    result.save(tmp_path / "result.json")
    assert (
        keys(vb.cite(result))
        == keys(vb.cite(tmp_path / "result.json"))
        == {"gygli2014summe", "pgl-sum", "csta"} | STANDARD
    )
    with pytest.raises(vb.InputError, match="records no dataset"):
        vb.cite(scores)


def test_a_board_gives_the_datasets_that_its_split_trains_on():
    assert keys(vb.cite("tvsum-canonical:vasnet")) == {"song2015tvsum", "fajtl2018vasnet"} | STANDARD
    assert {"gygli2014summe", "avila2011vsumm", "shang2025ddpm"} <= keys(vb.cite("tvsum-augmented"))
    without = keys(vb.cite("tvsum-transfer-without-ovp-youtube"))
    assert "gygli2014summe" in without and "avila2011vsumm" not in without


def test_what_is_not_known_is_said_and_not_guessed():
    found = vb.cite("summe-pgl-sum:SUM-Ind")
    (key,) = [key for key, purposes in found.cited_for.items() if "the method SUM-Ind" in purposes]
    assert set(found.citations[key].fields) == {"note"}
    assert f"{key} lacks the paper's authors, title, year. Complete it from the paper." in found.notes
    assert vb.cite("qfvs").notes == ["sharghi2017qfvs lacks the paper's authors, title. Complete it from the paper."]
    assert vb.cite("tvsum", "ovp", "vasnet").notes == []
    assert keys(vb.cite("mosu", "triplesumm")) == keys(vb.cite("mosu"))


def test_titles_are_those_in_the_papers(data):
    papers = data.parent / "papers"
    if not papers.is_dir():
        pytest.skip("the papers' text is not beside the test data")

    def letters(text):
        return re.sub(r"\W", "", text.casefold())

    text = letters("".join(path.read_text() for path in papers.glob("*.txt")))
    own = [each for name in METHODS for each in method_papers(name)] + [CITATIONS["standard"][1]]
    for citation in (each for each in own if "author" in each.fields):
        assert all(letters(citation.fields.get(name, "")) in text for name in ("title", "pages", "journal")), citation


def test_protocols_name_papers_that_exist_and_keys_are_distinct():
    assert set(CITATIONS) <= set(PROTOCOLS)
    assert {each for named in CITATIONS.values() for each in named if isinstance(each, str)} <= {
        *METHODS,
        *builtin_names(),
    }
    own = [each for name in METHODS for each in method_papers(name)]
    own += filter(None, (dataset_spec(name).citation for name in builtin_names()))
    assert all(one == other for one in own for other in own if one.key == other.key)


def test_bibtex_reads_everything_and_latex_sets_it(toy, odd_names):
    for number, name in enumerate([*odd_names, "a@b {{ open", "} @misc{x,"]):
        toy.submit(name, path=toy.file("scores", seed=number), paper=name, code="https://localhost/a_b%20{c}#d")
    names = [*builtin_names(), *model_names(), *METHODS, *PROTOCOLS, *(board.folder for board in open_boards())]
    found = vb.cite(*names, toy.boards / "toy")
    found.save(toy.folder / "all.bib")
    body = r"\nocite{*}\bibliographystyle{abbrv}\bibliography{all}"
    compiled(toy.folder, body)
    assert "Warning" not in run_tex(toy.folder, "bibtex", "paper")
    assert set(re.findall(r"\\bibitem\{(.+)\}", (toy.folder / "paper.bbl").read_text())) == set(found.citations)
    assert "Missing character" not in compiled(toy.folder, body)


def test_the_tools_own_entry_is_that_of_the_citation_file():
    stated = (Path(__file__).parents[2] / "CITATION.cff").read_text()
    fields = vb.cite("vsumbench").citations["vsumbench"].fields
    assert f'title: "{fields["title"]}"' in stated and f"name: {fields['author'].strip('{}')}" in stated


def test_citing_a_model_needs_no_torch():
    program = "import sys, vsumbench as vb; vb.cite('vasnet', 'tvsum-canonical'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
