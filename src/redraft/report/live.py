"""Progress and notices on stderr while a command works."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from rich import progress as bars
from rich.console import Console

from redraft.progress import Progress

# With no terminal to redraw, a line is printed this often.
LINE_SECONDS = 20


class _Notices(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__(logging.WARNING)
        self._console = console
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            self._console.print(f"Note: {message}", markup=False, highlight=False, soft_wrap=True)


@contextmanager
def working() -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn()
    display = bars.Progress(
        *columns,
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )
    tasks: dict[str, bars.TaskID] = {}
    last_line = time.monotonic()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal last_line
        if stage not in tasks:
            tasks[stage] = display.add_task(stage, total=total or None)
        display.update(tasks[stage], completed=done, total=total or None)
        if not console.is_terminal and 0 < done <= total and time.monotonic() - last_line > LINE_SECONDS:
            last_line = time.monotonic()
            left = (display.tasks[tasks[stage]].elapsed or 0) * (total - done) / done
            console.print(f"{stage}: {done} of {total}, about {left:.0f} s remaining", highlight=False)

    notices, logger = _Notices(console), logging.getLogger("redraft")
    logger.addHandler(notices)
    try:
        # Whatever a library prints must not get into `--json` output.
        with redirect_stdout(sys.stderr), display:
            yield report
    finally:
        logger.removeHandler(notices)
