"""How long the report of a comparison takes to open in Chromium, with its turns repeated to 20,000.

./run -m benchmarks.large_report RUN
"""

import shutil
import sys
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import sync_playwright

import redraft
from benchmarks.common import publish, timed, workspace
from redraft.files import read_own_rows, write_rows

TURNS = 20_000

if __name__ == "__main__":
    source = Path(sys.argv[1]).absolute()
    with workspace(), sync_playwright() as playwright:
        for file in (run := shutil.copytree(source, Path("large", source.name))).glob("arm_*.jsonl"):
            write_rows(file, islice(cycle(list(read_own_rows(file))), TURNS))
        report, writing = timed(lambda: redraft.write_report(run))
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page()
        _, opening = timed(lambda: (page.goto(report.as_uri()), page.get_by_text(f"of {TURNS}").wait_for()))
        publish(
            "large_report",
            {"turns": TURNS, "megabytes": report.stat().st_size / 1e6, "writing": writing, "opening": opening},
        )
