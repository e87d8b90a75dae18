"""Finding a method on the site, and what the pages say of an entry."""

import json
import shlex
import shutil

import vsumbench as vb
from vsumbench.core.files import shipped
from vsumbench.leaderboard.site import write_site
from vsumbench.leaderboard.standings import features_origin, standings
from vsumbench.scoring.boards.folder import open_board, open_boards


def stored_rows(*names):
    """(board, tau) of the shipped entries and of the reported rows with these names, straight from the files."""
    entries, reported = [], []
    for path in shipped("leaderboards").glob("*/*/*.json"):
        content, board = json.loads(path.read_text()), path.parents[1].name
        if "rows" in content:
            reported += [(board, row["metrics"].get("kendall")) for row in content["rows"] if row["method"] in names]
        elif content["result"]["provenance"]["method"] in names:
            entries.append((board, content["result"]["metrics"].get("kendall")))
    return entries, reported


def shown_rows(page, kind):
    return page.locator(f"tr.{kind}").evaluate_all(
        "all => all.map(r => [r.closest('section').dataset.board, r.innerText])"
    )


def test_typing_csta_leads_to_all_its_results_its_paper_and_its_command(site, visit, layout_faults, cli):
    page = visit(site / "index.html", width=390)
    page.get_by_label("Find a method").press_sequentially("CSTA")
    assert page.locator("#methods a:visible").all_inner_texts() == ["CSTA"]
    page.keyboard.press("Enter")
    page.wait_for_url("**/methods/*")
    assert page.inner_text("h1") == "CSTA" and "Son, Park and Kim 2024" in page.inner_text("#paper")
    for kind, stored in zip(("recomputed", "reported"), stored_rows("csta", "CSTA"), strict=True):
        shown = shown_rows(page, kind)
        assert len(shown) == len(stored) >= 2
        assert all(any(at == board and f"{tau or 0:.3f}" in text for at, text in shown) for board, tau in stored if tau)
    command = page.inner_text("#run").strip()
    assert command.startswith("vsumbench run csta --dataset tvsum --split canonical ")
    assert layout_faults(page) == []
    page.emulate_media(media="print")
    assert layout_faults(page, [718]) == []
    page.go_back()
    assert page.input_value("#find") == "CSTA"


def test_every_spelling_finds_the_one_page_and_a_board_leads_there(site, visit):
    page = visit(site / "index.html")
    for typed, name in {"drdsn": "DR-DSN", "S-FCN": "SUM-FCN", "dsnet_ab": "DSNet", "sspvs-text": "SSPVS"}.items():
        page.fill("#find", typed)
        assert page.locator("#methods a:visible").all_inner_texts() == [name]
    page.fill("#find", "no such net")
    assert page.is_visible("#not-found")
    page.fill("#find", "sum-gan")  # also a part of other names
    page.keyboard.press("Enter")
    page.wait_for_url("**/methods/*")
    assert page.inner_text("h1") == "SUM-GAN"

    page = visit(site / "boards" / "summe-pgl-sum" / "index.html")
    page.fill("#search", "PGL-SUM")
    assert page.locator(".nothing:visible").all_inner_texts() == ["No reported row here matches."]
    page.get_by_role("link", name="Search all boards").click()
    page.locator("#methods a:visible").click()
    assert any(at == "tvsum-pgl-sum" and "0.157" in text for at, text in shown_rows(page, "reported"))
    assert {"summe-pgl-sum", "tvsum-canonical"} <= {at for at, _ in shown_rows(page, "recomputed")}


def test_entries_are_one_method_only_if_they_say_so(toy, cli, visit):
    toy.submit("Net")
    toy.submit("Net-2")
    described = ("--method", "Big", "--listed-under", "net", "--features", "i3d", "--features-origin", "our own I3D")
    cli(
        "leaderboard",
        "submit",
        toy.file("a"),
        "--board",
        "toy",
        "--boards",
        toy.boards,
        "--epoch-choice",
        "last",
        *described,
    )
    page = visit(write_site(toy.folder / "site", toy.boards)[0])
    page.click("summary")
    assert page.locator("#methods li").all_inner_texts() == [
        "Net 2 recomputed, on 1 board",
        "Net-2 1 recomputed, on 1 board",
    ]
    page.get_by_role("link", name="Net", exact=True).click()
    page.get_by_role("link", name="Big").click()
    assert "Features' origin\nour own I3D" in page.inner_text("dl")
    assert "not stated" in cli("leaderboard", "show", "toy", "Net", "--boards", toy.boards).out.partition("origin")[2]


def test_a_method_with_its_own_segments_stands_beside_its_shifts_and_not_beside_random(toy, visit):
    spans = {video.id: vb.Spans([(1, 1 + 0.1 * video.n_frames / video.fps)]) for video in toy.dataset}
    vb.write_predictions(spans, toy.folder / "spans.json")
    entry = toy.submit(path=toy.folder / "spans.json")
    rows = visit(write_site(toy.folder / "site", toy.boards)[-1]).locator("tr.reference")
    assert rows.locator("th").all_inner_texts() == ["the same, shifted", "human"]
    assert f"{entry.result.shifted.metrics['f1']:.3f}" in rows.first.inner_text()


def test_boards_with_entries_come_first_and_the_others_take_a_line_each(site, visit):
    page, titles = visit(site / "index.html"), {True: set(), False: set()}
    for board in open_boards():
        titles[any(board.folder.glob("entries/*.json"))].add(board.file.title)
    assert set(page.locator("#boards tbody th").all_inner_texts()) == titles[True]
    assert set(page.locator("#empty a").all_inner_texts()) == titles[False]
    assert page.locator("#empty").bounding_box()["height"] < page.locator("#boards").bounding_box()["height"] / 4


def test_a_name_in_arabic_reads_from_the_right(toy, visit):
    first, second = "تلخيص", "الفيديو"
    toy.submit(f"{first} {second}")
    place = """word => {
      const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), lefts = [];
      for (const range = new Range(); texts.nextNode(); ) {
        const at = texts.currentNode.data.indexOf(word);
        if (at < 0) continue;
        range.setStart(texts.currentNode, at);
        range.setEnd(texts.currentNode, at + word.length);
        if (range.getBoundingClientRect().width) lefts.push(range.getBoundingClientRect().left);
      }
      return lefts;
    }"""
    for path in write_site(toy.folder / "site", toy.boards):
        page = visit(path)
        pairs = list(zip(page.evaluate(place, first), page.evaluate(place, second), strict=True))
        assert pairs and all(one > other for one, other in pairs), path


def test_a_private_sites_commands_work_as_shown(toy, cli, visit, monkeypatch):
    monkeypatch.chdir(toy.folder)
    vb.write_split(vb.load_split("canonical", "toy"), "ours.json")
    cli("leaderboard", "new", "lab", "-d", "toy", "--split", "ours.json", "--boards", "my lab/boards")
    entry = vb.submit(toy.file("a"), "lab", "my lab/boards", method="A", features="none", epoch_choice="none").entry
    cli("leaderboard", "site", "--boards", "my lab/boards")
    folder = toy.folder / "site" / "boards" / "lab"

    def run(page, selector, **filled):
        lines = page.locator(selector).all_inner_texts()
        return [cli(*(filled.get(word, word) for word in shlex.split(line)[1:])).out for line in lines]

    page = visit(folder / f"{entry.id}.html")
    shutil.copy(folder / page.get_attribute("#predictions a", "href"), toy.folder)
    for way in ("#rescore .command", "#download .command"):
        printed = run(page, way)[-1]
        assert f"{entry.result.metrics['kendall']:.4f}" in printed and entry.result.signature in printed

    page = visit(folder / "index.html")
    assert "pull request" not in page.inner_text("main") and "Manual" not in page.inner_text("nav")
    run(page, ".command", PREDICTIONS=toy.file("b", seed=1), NAME="B", FEATURES="none", HOW="none", SITE="site")
    assert visit(folder / "index.html").locator("#verified tr[data-id]").count() == 2


def test_every_page_links_to_the_manual(toy, cli, visit):
    toy.submit()
    for given, address in {
        "../index.html": (toy.folder / "index.html").as_uri(),
        "https://example.org/m/": None,
    }.items():
        for path in write_site(toy.folder / "site", toy.boards, manual=given):
            assert visit(path).get_by_role("link", name="Manual").evaluate("a => a.href") == (address or given)
    assert (
        "--manual takes a URL" in cli("leaderboard", "site", "-o", toy.folder, "--manual", "javascript:1", code=2).err
    )


def test_the_wording_is_plain_and_true(site, visit, toy):
    page = visit(site / "boards" / "classification" / "index.html")
    assert {"signature", "store", "leader"} <= set(page.locator(".terms dt").all_inner_texts())
    assert page.inner_text("#verdict").startswith("No entry is significantly better than random crops or random scores")
    assert "random scores 0.713" in page.inner_text(".legend") and page.locator("#verified svg:visible .floor").count()
    assert "leader" not in page.inner_text("#verified") and "ties rank 1" in page.inner_text("#verified")
    assert "(reimplemented)" in page.inner_text("#verified tr[data-id^=vasnet]")
    assert "(reimplemented)" not in page.inner_text("#verified tr[data-id^=logistic]")
    toy.submit(noise=0.1)
    assert standings(open_board("toy", toy.boards)).verdict.startswith("mine (rgb) is the only entry ranked by tau. ")


def test_entries_trained_on_published_features_state_their_origin():
    origins = {"rgb": "UMT (Liu et al. 2022)", "captions": "BLIP captions"}
    found = [(board, entry) for board in open_boards() for entry in board.entries() if entry.provenance.features_digest]
    assert len(found) > 70
    for board, entry in found:
        assert all(origins.get(name, "") in features_origin(board, entry) for name in entry.features.split(",")), (
            entry.id
        )


def test_the_digest_that_names_rgbs_origin_is_that_of_the_real_features(real):
    entry = open_board("tvsum-canonical").entry("h-rnn")
    assert entry.provenance.features_digest == vb.load("tvsum").features("rgb").digest


def test_a_verdict_has_the_first_entrys_caution_and_the_table_has_all(toy):
    toy.submit("good", 0.1)
    toy.submit("poor", 5)
    toy.edit(toy.boards / "toy/board.json", lambda board: board.update(cautions={"good": "peeks.", "poor": "naps."}))
    table = standings(open_board("toy", toy.boards))
    assert table.verdict.endswith("good: peeks.") and "naps" not in table.verdict
    assert [table.render("markdown").count(word) for word in ("peeks", "naps")] == [1, 1]
