import csv
import io
import json
import shutil

import pytest
from markdown_it import MarkdownIt

import vsumbench as vb
from vsumbench.core.files import shipped
from vsumbench.leaderboard.site import write_site
from vsumbench.leaderboard.standings import standings
from vsumbench.report import glossary
from vsumbench.scoring.boards.folder import open_board, open_boards
from vsumbench.scoring.measures import METRICS

REPOSITORY = "https://example.org/vsumbench"


def column(page, table="verified"):
    return page.locator(f"#{table} tbody tr[data-name]:visible th > a").all_inner_texts()


def test_a_board_sorts_filters_and_draws_its_intervals(toy, visit):
    best = toy.submit("zebra", 0.1)
    toy.submit("yak", 1, features="text")
    toy.submit("ant", 9)
    toy.submit("peeker", 0, epoch_choice="test")
    shutil.copytree(shipped("leaderboards") / "tvsum-canonical" / "reported", toy.boards / "toy" / "reported")
    page = visit(write_site(toy.folder / "site", toy.boards)[0])
    page.get_by_text("Toy, canonical").click()
    assert (column(page), column(page, "apart")) == (["zebra", "yak", "ant"], ["peeker"])

    def x(selector, attribute):
        drawn = page.locator(f"#verified tbody tr svg:visible {selector}").first
        return float(drawn.get_attribute(attribute).rstrip("%"))

    human = vb.references(vb.evaluate(toy.scores(1), "toy", split="canonical"), "toy").rows["human"].metrics["kendall"]
    zero, scale = x(".chance", "x1"), human / (x(".goal", "x1") - x(".chance", "x1"))
    ends = [(x(".interval line", end) - zero) * scale for end in ("x1", "x2")]
    assert ends == pytest.approx(
        [best.result.estimates["kendall"].low, best.result.estimates["kendall"].high], abs=1e-3
    )

    heading = page.locator("#verified thead").get_by_role
    heading("button", name="Method").click()
    assert column(page) == ["ant", "yak", "zebra"]
    heading("button", name="rho").click()
    assert column(page) == ["zebra", "yak", "ant"] and page.input_value("#metric") == "spearman"
    assert page.locator("#verified tbody svg:visible").first.get_attribute("data-plot") == "spearman"
    heading("button", name="rho").click()
    assert column(page) == ["ant", "yak", "zebra"]
    assert page.locator("#verified tr").last.inner_text().strip().startswith("ground truth")

    page.locator("#reported thead").get_by_role("button", name="tau").click()
    assert page.locator("#reported tbody th").first.inner_text() == "Ground Truth"
    page.fill("#search", "DR-D")
    assert not column(page) and page.locator("#reported tbody tr:visible").count() == 2
    page.fill("#search", "")
    page.select_option("#features", "text")
    assert column(page) == ["yak"] and not page.is_visible("#reported")

    page.get_by_role("link", name="yak").click()
    assert page.inner_text("h1") == "yak" and page.locator("#videos tbody tr").count() == 15
    assert page.locator("#rivals tbody th a").all_inner_texts() == ["zebra", "ant"]

    page = visit(toy.folder / "site" / "boards" / "toy" / "index.html", width=360)
    page.select_option("#metric", "f1")
    shown = page.locator("#verified tbody tr").first.locator("[data-metric]:visible").all_inner_texts()
    assert [text.split()[0] for text in shown] == [f"{best.result.metrics['f1']:.3f}"]
    assert page.evaluate("[...document.querySelectorAll('.scrolls')].every(e => e.scrollWidth <= e.clientWidth)")


def test_names_stay_text_in_the_browser(toy, visit, odd_names):
    for name in odd_names:
        toy.submit(name, features=name, paper="javascript:alert(1)", code='https://localhost/"><b>', notes=name)
    pages = write_site(toy.folder / "site", toy.boards)
    assert sorted(column(visit(pages[1]))) == sorted(odd_names)
    assert set(pages) == set((toy.folder / "site").rglob("*.html"))
    titles = []
    for path in pages:
        page = visit(path, width=360)
        titles.append(page.inner_text("h1"))
        assert page.title() != "ran" and page.locator("img, main script, dd b, [href^=javascript]").count() == 0
    assert sorted(titles[2:]) == sorted(2 * odd_names)  # each has an entry's page and a method's
    assert visit(pages[2]).get_attribute("dd a", "href") == 'https://localhost/"><b>'


def test_names_stay_text_in_the_tables(toy, cli, odd_names):
    for name in odd_names:
        toy.submit(name, features=name)
    show = ("leaderboard", "show", "toy", "--boards", toy.boards)
    terminal = cli(*show).out
    assert all(terminal.count(name) >= 2 for name in odd_names)
    cells = {row["method"] for row in csv.DictReader(io.StringIO(cli(*show, "--format", "csv").out))}
    assert {f"'{name}" if name.startswith("=") else name for name in odd_names} <= cells
    tokens = MarkdownIt("commonmark").enable("table").parse(cli(*show, "--format", "markdown").out)
    assert {child.type for token in tokens for child in token.children or ()} == {
        "text",
        "code_inline",
    }  # the signature
    assert set(odd_names) <= {token.children[0].content for token in tokens if token.children}
    assert cli(*show, "--format", "markdown", "--top", "2", "--metrics", "tau").out.count("| last |") == 2
    assert "Unknown features" in cli(*show, "--features", "none", code=2).err


def test_every_link_works_and_every_board_says_how_to_submit(site, visit):
    linked = set()
    for path in site.rglob("index.html"):
        page = visit(path, width=360)
        linked |= set(page.evaluate("[...document.links].filter(a => !a.hash && !a.hidden).map(a => a.href)"))
        commands = "\n".join(page.locator(".command").all_inner_texts())
        assert f"git clone {REPOSITORY}" in commands and "pip install" in commands and "leaderboard submit" in commands
    assert linked == {path.as_uri() for path in site.rglob("*.html")} | {REPOSITORY}


def test_nothing_is_cut_off_or_broken_and_print_keeps_the_columns(site, visit, layout_faults):
    boards = [site / "boards" / name for name in ("summe-pgl-sum", "tvsum-canonical", "classification")]
    for name in ("qvhighlights-val", "mosu"):  # the most metrics, and no signature
        assert layout_faults(visit(site / "boards" / name / "index.html")) == [], name
    entries = [max(board.glob("*-*.html"), key=lambda path: len(path.name)) for board in boards]
    entries += [next(site.glob(f"methods/{name}-*")) for name in ("sspvs", "moment-detr")]
    for path in [site / "index.html", *entries, *(board / "index.html" for board in reversed(boards))]:
        page = visit(path)
        assert layout_faults(page) == [], path
    assert layout_faults(page, [360]) == []
    assert page.locator("#verified thead [data-metric]:visible").all_inner_texts() == ["tau"]
    page.emulate_media(media="print")
    assert layout_faults(page, [718]) == []  # A4, within its margins
    assert page.locator("#verified thead [data-metric]:visible").count() == 5
    assert "human 0.304" in page.locator(".legend").first.inner_text() and not page.is_visible(".controls")
    assert page.locator("#verified thead svg:visible text").all_text_contents() == [
        "tau",
        "-0.1",
        "0",
        "0.1",
        "0.2",
        "0.3",
    ]


def test_the_view_lives_in_the_address_and_ranks_follow_it(site, visit, cli):
    def seen():
        rows = page.locator("#verified tr[data-id]:visible")
        return rows.evaluate_all("all => all.map(row => [+row.cells[0].innerText, row.dataset.id])")

    def printed(*options):
        [board] = json.loads(cli("leaderboard", "show", "tvsum-canonical", "--json", *options).out)["boards"]
        assert page.inner_text("#verdict") == board["verdict"]
        return [[row["rank"], row["id"]] for row in board["verified"]]

    page = visit(site / "boards" / "tvsum-canonical" / "index.html")
    page.select_option("#features", "captions")
    page.select_option("#metric", "f1")
    by_f = printed("--features", "captions", "--rank-by", "f1")
    assert seen() == by_f and [rank for rank, _ in by_f][:3] == [1, 2, 3]
    page.locator("#verified .active button").click()
    page.reload()
    assert seen() == by_f[::-1] and page.input_value("#features") == "captions"
    page.locator("#verified tr:visible th > a").first.click()
    page.go_back()
    assert seen() == by_f[::-1]
    page.go_back()
    page.go_back()
    assert seen() == printed("--features", "captions")
    page.go_back()
    assert seen() == printed()

    for typed in ("DRDSN", "dr dsn", "DR-DSN"):
        page.fill("#search", typed)
        assert set(column(page)) == {"dr-dsn"} and page.is_visible("#reported")
    page.fill("#search", "no such net")
    page.reload()
    assert page.locator(".nothing[hidden]").count() == 0 and page.input_value("#search") == "no such net"
    page.goto(f"{page.url.partition('?')[0]}?metric=%3Cb%3E&features=odd&sort-verified=odd")
    assert seen() == printed()


def test_the_index_names_no_winner_that_the_tests_do_not_support(site, visit):
    rows = dict(text.split("\t")[:2] for text in visit(site / "index.html").locator("#boards tr").all_inner_texts())
    rows = {board.strip(): text for board, text in rows.items()}
    assert rows["SumMe, PGL-SUM's split"] == "No entry is significantly better than random in tau."
    assert rows["Classification of summaries"].startswith("No entry is significantly better than random crops")


def test_an_entrys_page_gives_its_command_and_its_predictions(site, visit, cli):
    board = open_board("tvsum-canonical")
    entry = board.entry("vslstm")
    page = visit(site / "boards" / board.name / f"{entry.id}.html")
    assert f"  {page.inner_text('#train').strip()}\n" in cli("leaderboard", "show", board.name, entry.id).out
    download = site / "boards" / board.name / page.get_attribute("#predictions a", "href")
    assert download.read_bytes() == board.predictions_path(entry).read_bytes()
    assert {"F", "tau", "rgb features", "small preset", "human"} <= set(page.locator(".terms dt").all_inner_texts())

    entry = open_board("summe-pgl-sum").entry("CSNet")
    page = visit(site / "boards" / "summe-pgl-sum" / f"{entry.id}.html")
    assert page.locator("#predictions a").evaluate_all("all => all.map(a => a.href)") == [
        file.url for file in entry.links.files
    ]


def test_verdicts_are_put_in_words(toy):
    paths = {name: toy.file(name, noise, seed) for seed, (name, noise) in enumerate({"a": 1, "b": 1, "c": 99}.items())}
    entries = {name: toy.submit(name, path=path) for name, path in paths.items()}
    table = standings(open_board("toy", toy.boards))
    verdicts = table.verdicts[""]
    assert verdicts.words(entries["c"]) == ["below leader", "ties random", "below human", "ties shifted"]
    assert "but is not significantly better than 1 other" in table.verdict and "It beats random" in table.verdict


def test_a_board_without_a_signature_shows_reported_rows_until_it_is_completed(toy, cli, visit):
    path, options = toy.boards / "toy" / "board.json", ("--boards", toy.boards)
    whole = json.loads(path.read_text())
    shutil.copytree(shipped("leaderboards") / "tvsum-pgl-sum" / "reported", path.with_name("reported"))
    toy.edit(path, lambda board: board.update(signature=None, references={}, dataset="absent"))
    assert "ok" in cli("leaderboard", "check", *options).out
    out = cli("leaderboard", "show", "toy", *options).out
    assert "no signature" in out and "SummDiff" in out
    page = visit(write_site(toy.folder / "site", toy.boards)[1])
    page.fill("#search", "summdiff")
    assert page.locator("#reported tbody tr:visible").count() == 1 and not page.locator("#verified").count()
    assert "leaderboard complete toy" in page.inner_text("main")

    toy.edit(path, lambda board: board.update(dataset="toy"))
    for submitted in ([toy.file("a"), "--board", "toy"], [toy.run_folder("run")]):
        assert "leaderboard complete toy" in cli("leaderboard", "submit", *submitted, *options, code=2).err
    cli("leaderboard", "complete", "toy", *options)
    assert json.loads(path.read_text()) == whole
    assert "complete already" in cli("leaderboard", "complete", "toy", *options, code=2).err


def test_a_site_removes_its_old_pages_and_touches_no_others(toy):
    entry, site = toy.submit(), toy.folder / "site"
    page = write_site(site, toy.boards)[2]
    own = page.with_name("about.html")
    own.write_text("mine")
    (toy.entries / f"{entry.id}.json").unlink()
    write_site(site, toy.boards)
    assert {path.name for path in own.parent.iterdir()} == {"about.html", "index.html"}
    assert not list((site / "methods").iterdir())
    (site / "index.html").write_text((site / "index.html").read_text().replace("</h1>", " of our lab</h1>"))
    with pytest.raises(vb.InputError, match="or was edited"):
        write_site(site, toy.boards)
    (site / "index.html").write_text("my home page")
    with pytest.raises(vb.InputError, match="not written by vsumbench"):
        write_site(site, toy.boards)
    assert (site / "index.html").read_text() == "my home page"


def test_every_metric_and_reference_row_is_explained():
    rows = {name for board in open_boards() for name in board.file.references}
    assert set(METRICS) <= set(glossary.METRICS) and rows <= set(glossary.REFERENCE_ROWS)


def test_a_board_with_only_unranked_entries_does_not_look_empty(toy, cli):
    toy.submit(epoch_choice="unknown")
    out = cli("leaderboard", "show", "toy", "--boards", toy.boards).out
    assert "Every entry is ranked apart" in out and "No verified entry" not in out
