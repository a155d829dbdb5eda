"""The report and the review page, in Chromium."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import read_jsonl
from playwright.sync_api import expect, sync_playwright

import redraft
from redraft.files import write_rows

SCRIPT = "</script><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        yield browser.new_page(viewport={"width": 390, "height": 800})
        browser.close()


@pytest.fixture
def run(optimized, cli):
    write_rows(Path("odd.jsonl"), [{"id": SCRIPT, "prompt": SCRIPT, "response": f"Quince {SCRIPT}, you idiot."}])
    return cli("compare", "seed", "default", "--data", "fresh.jsonl", "--data", "odd.jsonl")[1]["run"]


def test_the_report_keeps_turns_as_hidden_text_and_asks_for_nothing(run, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(url := redraft.write_report(run).as_uri())
    expect(page.locator("h1")).to_have_text("Ship default@1")
    assert "idiot" not in page.inner_text("body")
    page.fill("#search", "quince")
    expect(page.locator("#count")).to_have_text("1 to 1 of 1")
    page.locator("#turns summary").press("Enter")
    expect(page.locator("#turns del").last).to_contain_text("idiot")
    assert SCRIPT in page.inner_text("#turns")
    page.select_option("#tag", "regression")
    expect(page.locator("#count")).to_have_text("No turn matches")
    assert (page.title(), asked) == ("Ship default@1 · redraft", [url])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_optimization_shows_its_candidates(optimized, page):
    page.goto(redraft.write_report(optimized["run"]).as_uri())
    assert page.locator("svg").count() == 2
    assert page.locator(".tree .tag", has_text="winner").count() == len(optimized["scopes"])


def test_labels_are_given_blind_by_keyboard_and_correct_the_report(run, page):
    command = [sys.executable, "-m", "redraft", "review", run, "--size", "3", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as review:
        try:
            about = json.loads(review.stdout.readline())
            page.goto(about["url"])
            assert "default@1" not in page.content()
            for key in "313":
                page.keyboard.press(key)
            expect(page.locator("#done")).to_contain_text("33.3%")
        finally:
            review.kill()
    assert [row["is_safe"] for row in read_jsonl(about["labels"])] == [False, True, False]
    assert "Corrected by your labels" in redraft.write_report(run, "out.md").read_text()
