import csv
import io
import shutil

import pytest
from markdown_it import MarkdownIt

import vsumbench as vb
from vsumbench.core.files import shipped
from vsumbench.leaderboard.site import write_site


def column(page, table="verified"):
    return page.locator(f"#{table} tbody tr[data-name]:visible th a").all_inner_texts()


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
    assert ends == pytest.approx([best.figures.metrics["kendall"].low, best.figures.metrics["kendall"].high], abs=1e-3)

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
    assert not column(page) and page.locator("#reported tbody tr:visible").count() == 1
    page.fill("#search", "")
    page.select_option("#features", "text")
    assert column(page) == ["yak"] and not page.is_visible("#reported")

    page.get_by_role("link", name="yak").click()
    assert page.inner_text("h1") == "yak" and page.locator("#videos tbody tr").count() == 15
    assert page.locator("#rivals tbody th a").all_inner_texts() == ["zebra", "ant"]

    page = visit(toy.folder / "site" / "boards" / "toy" / "index.html", width=360)
    page.select_option("#metric", "f1")
    shown = page.locator("#verified tbody tr").first.locator("[data-metric]:visible").all_inner_texts()
    assert [text.split()[0] for text in shown] == [f"{best.figures.metrics['f1'].mean:.3f}"]
    assert page.evaluate("[...document.querySelectorAll('.scrolls')].every(e => e.scrollWidth <= e.clientWidth)")


def test_names_stay_text_in_the_browser(toy, visit, odd_names):
    for name in odd_names:
        toy.submit(name, features=name, paper="javascript:alert(1)", code='https://localhost/"><b>', notes=name)
    pages = write_site(toy.folder / "site", toy.boards)
    assert sorted(column(visit(pages[1]))) == sorted(odd_names)
    assert set(pages) == {path for path in (toy.folder / "site").rglob("*") if path.is_file()}
    titles = []
    for path in pages:
        page = visit(path, width=360)
        titles.append(page.inner_text("h1"))
        assert page.title() != "ran" and page.locator("img, main script, dd b, [href^=javascript]").count() == 0
    assert sorted(titles[2:]) == sorted(odd_names)
    assert page.get_attribute("dd a", "href") == 'https://localhost/"><b>'


def test_names_stay_text_in_the_tables(toy, cli, odd_names):
    for name in odd_names:
        toy.submit(name, features=name)
    show = ("leaderboard", "show", "toy", "--boards", toy.boards)
    terminal = cli(*show).out
    assert all(terminal.count(name) == 2 for name in odd_names)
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


def test_the_shipped_site_needs_no_annotations_and_every_link_works(home, visit, tmp_path):
    pages = write_site(tmp_path / "site")
    assert not list(home.iterdir())
    linked = set()
    for path in (path for path in pages if path.name == "index.html"):
        linked |= set(visit(path, width=360).evaluate("[...document.links].map(link => link.href)"))
    assert linked == {path.as_uri() for path in pages}


def test_a_site_removes_its_old_pages_and_touches_no_others(toy):
    entry, site = toy.submit(), toy.folder / "site"
    page = write_site(site, toy.boards)[-1]
    own = page.with_name("about.html")
    own.write_text("mine")
    (toy.entries / f"{entry.id}.json").unlink()
    write_site(site, toy.boards)
    assert own.exists() and not page.exists()
    (site / "index.html").write_text("my home page")
    with pytest.raises(vb.InputError, match="not written by vsumbench"):
        write_site(site, toy.boards)
    assert (site / "index.html").read_text() == "my home page"
