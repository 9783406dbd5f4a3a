"""The `Summary` that the API functions for benchmarks return."""

from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path

import pandas as pd
from rich.console import Console

from harness.leaderboard.leaderboard import Leaderboard
from harness.reporting.export import build_fold_score_frame, build_leaderboard_frame, build_p_value_frame
from harness.reporting.html import render_notebook_html
from harness.reporting.terminal import print_leaderboard
from harness.store.connection import Store
from harness.store.transitions import CHAMPION
from zoo.errors import UserError, format_list, make_unknown_name_error


@dataclass(frozen=True, repr=False)
class Summary:
    """The results of a benchmark. A notebook displays it as tables, each with its verdict."""

    leaderboard: Leaderboard
    store: Store
    output_directory: Path
    #: One error message for each fit that failed.
    failures: list[str] = field(default_factory=list)
    #: The names of the registered models whose new version became `@challenger` and was not promoted.
    held_back: list[str] = field(default_factory=list)
    #: Whether the printed tables include the matrices of pairwise p-values.
    show_comparisons: bool = False

    @property
    def scores(self) -> pd.DataFrame:
        """The value of every metric on every fold, as in `results.csv`."""
        return build_fold_score_frame(self.leaderboard)

    @property
    def standings(self) -> pd.DataFrame:
        """The leaderboard, with one row for each model and benchmark, as in `leaderboard.csv`."""
        return build_leaderboard_frame(self.leaderboard)

    @property
    def p_values(self) -> pd.DataFrame:
        """The Holm-corrected p-value of each pair of ranked models, as in `pairwise.csv`."""
        return build_p_value_frame(self.leaderboard)

    @property
    def champions(self) -> list[str]:
        """The distinct model URIs of the champions."""
        return list(dict.fromkeys(self.champions_by_task.values()))

    @property
    def champions_by_task(self) -> dict[tuple[str, str], str]:
        """A mapping from (dataset name, task name) to the champion's model URI."""
        keys = [ranking.benchmark_key for ranking in self.leaderboard.rankings if CHAMPION in ranking.aliases]
        return {(key.dataset, key.task): f"models:/{key.registered_name}@{CHAMPION}" for key in keys}

    def champion(self, task: str, log: str | None = None) -> str:
        """Return the model URI of the champion for `task`. If there are several logs, `log` is required."""
        champions = self.champions_by_task
        uris = {dataset: uri for (dataset, task_name), uri in champions.items() if task_name == task}
        if not uris:
            task_names = dict.fromkeys(task_name for _, task_name in champions)
            raise make_unknown_name_error("champion for the task", task, task_names)
        if log is None and len(uris) > 1:
            raise UserError(
                f"{task} has champions on several logs. Set `log` to one of: {format_list(uris)}."
            )
        if log is not None and log not in uris:
            raise make_unknown_name_error("log", log, uris)
        return uris[log or next(iter(uris))]

    def _repr_html_(self) -> str:
        return render_notebook_html(self.leaderboard, self.failures, self.output_directory / "report.html")

    def __repr__(self) -> str:
        console = Console(file=StringIO(), width=110, color_system=None, force_jupyter=False, record=True)
        self.print_results(console)
        return console.export_text()

    def print_results(self, console: Console | None = None) -> None:
        """Print the tables, verdicts and failures, and the commands to open the UI and serve a champion."""
        report_path = self.output_directory / "report.html"
        commands = list(map(self.store.format_serve_command, self.champions))
        print_leaderboard(
            console or Console(),
            self.leaderboard,
            self.failures,
            report_path,
            commands,
            self.show_comparisons,
        )
