"""The HTML reports, in Chromium. Screenshots go to target/screenshots."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support import DATA, nested, qrels, rankmeld_json, runs

SCREENSHOTS = Path(__file__).parents[2] / "target" / "screenshots"
MARKUP = "</title></pre><b class='injected'>\"&amp;<!--"
COLLECTION = "trec-dl-2019"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 960, "height": 720})
        browser.close()


def visit(page, report):
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(report.as_uri())
    assert events == [report.as_uri()], "the page fetches nothing, and logs no error"


@pytest.mark.parametrize("command", ["eval", "tune"])
def test_the_report_shows_what_the_command_found(page, tmp_path, command):
    report = tmp_path / "report.html"
    lists = runs(COLLECTION, ["bm25", "ada2"])
    found = rankmeld_json(command, "--qrels", qrels(COLLECTION), *lists, "--report", report)
    visit(page, report)
    page.screenshot(path=SCREENSHOTS / f"{command}.png", full_page=True)

    if command == "eval":
        value, counts = found["runs"]["ada2"]["ndcg@10"], found["comparisons"]["ada2"]["ndcg@10"]
    else:
        value, counts = found["held_out"], found
        assert page.locator("circle").count() == len(found["sweeps"]["weight of bm25"]) == 11
    assert f"{value:.4f}" in page.locator("table").first.inner_text()
    gains, losses = page.locator("rect.gain"), page.locator("rect.loss")
    assert (gains.count(), losses.count()) == (counts["wins"], counts["losses"])
    best, worst = gains.first.bounding_box(), losses.last.bounding_box()
    assert min(best["height"], worst["height"]) > 10
    assert best["y"] + best["height"] == pytest.approx(worst["y"], abs=0.1), "both start at zero"


@pytest.mark.parametrize("command", ["eval", "tune"])
def test_ids_and_names_stay_text(page, tmp_path, command):
    for name, column in (("qrels.txt", 3), ("bm25.run", 4), ("ada2.run", 4)):
        plain = nested((DATA / COLLECTION / name).read_text(), column, float)
        (tmp_path / name).write_text(json.dumps({MARKUP + query: row for query, row in plain.items()}))
    name, report = "</pre><img>&lt;\"'", tmp_path / "report.html"
    lists = [f"{name}={tmp_path / 'bm25.run'}", tmp_path / "ada2.run"]
    flags = ["--name", MARKUP] if command == "tune" else []
    rankmeld_json(command, "--qrels", tmp_path / "qrels.txt", *lists, *flags, "--report", report)
    visit(page, report)
    page.get_by_text("Every query").click()
    assert page.locator(".injected, b, img, script").count() == 0
    assert name in page.locator("table").first.inner_text()
    assert MARKUP in page.locator("details table").inner_text()
    assert page.locator("rect title").first.text_content().startswith(MARKUP)
