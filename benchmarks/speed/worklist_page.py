"""Measure the worklist page on simulated orders: its size, writing time, and response times in Chromium."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright
from repetitions import build_parser, compute_medians

from harness import api
from harness.logs.simulators import simulate_orders

_DAYS, _TEAM_COUNT = 40, 20
# With arrivals over `_DAYS` days, about this fraction of the cases is open at the last arrival.
_OPEN_FRACTION = 0.232


def simulate_export(case_count: int) -> pd.DataFrame:
    """Simulate orders with a column `team`, and truncate the log at the last arrival."""
    table = simulate_orders(case_count, days=_DAYS).table
    table["team"] = np.char.add("team ", (table["case"].cat.codes % _TEAM_COUNT).to_numpy().astype(str))
    return table[table["timestamp"] <= table.groupby("case")["timestamp"].min().max()]


def measure_page(page: Page, path: Path) -> dict[str, float]:
    """Return the CPU-seconds of the page's main thread for loading it and for each interaction."""
    page.goto("about:blank")
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    actions = {
        "load": lambda: (page.goto(path.as_uri()), page.wait_for_selector("body[data-rendered]")),
        "sort": lambda: page.get_by_label("Idle for: Activate to sort").click(),
        "first search": lambda: page.get_by_label("Search").fill("order-19"),
        "clear search": lambda: page.get_by_label("Search").fill(""),
        "filter by team": lambda: page.get_by_label("team", exact=True).select_option("team 3"),
        "open a case": lambda: page.locator(".cases td button").first.click(),
    }
    totals = []
    for action in actions.values():
        action()
        page.evaluate("new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), 300))")
        metrics = session.send("Performance.getMetrics")["metrics"]
        totals.append(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))
    session.detach()
    return dict(zip(actions, np.diff(totals, prepend=0), strict=True))


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--open-cases", type=int, default=50_000, help="approximate number of open cases")
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    model = api.fit(simulate_export(1000), "remaining-time", arguments.model)
    events = simulate_export(round(arguments.open_cases / _OPEN_FRACTION))
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        for path in Path(directory, "worklist.csv"), Path(directory, "worklist.html"):
            start_time = time.process_time()
            table = model.predict(events, deadline="10 days", show="team", out=path)
            seconds, megabytes = time.process_time() - start_time, path.stat().st_size / 1e6
            print(f"{path.name}: {len(table):,} open cases, {seconds:.1f} CPU-seconds, {megabytes:.1f} MB")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, seconds in compute_medians(
            [measure_page(page, path) for _ in range(arguments.runs)]
        ).items():
            print(f"{name}: {seconds:.2f} CPU-seconds")


if __name__ == "__main__":
    main()
