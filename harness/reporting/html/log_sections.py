"""Groups the leaderboard by log, for the report sections that address team leads."""

import shlex
from dataclasses import dataclass

from harness.leaderboard.leaderboard import Leaderboard
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import UNRANKED_LABELS, format_task_question
from harness.reporting.verdicts.performance import get_duration_unit
from harness.reporting.verdicts.recommendations import Assessment, Grade, assess_model
from harness.scoring.dataset_summary import DatasetSummary
from harness.store.champions import ReportSnapshot, WorklistSummary
from harness.store.transitions import CHAMPION


@dataclass(frozen=True)
class TaskCard:
    """The verdict, worklist and forecast of one task's selected model."""

    ranking: Ranking
    title: str
    assessment: Assessment | None
    snapshot: ReportSnapshot

    @property
    def grade(self) -> Grade:
        return self.assessment.grade if self.assessment else Grade.UNKNOWN

    @property
    def ungraded_reason(self) -> str:
        """The sentence that is shown if `assessment` is `None`."""
        results = self.ranking.find_model_results(self.ranking.selected_model)
        if results and results.unranked_reason:
            return f"No model is ranked, since {UNRANKED_LABELS[results.unranked_reason]}."
        return "No model that could be served has a result."

    @property
    def is_served(self) -> bool:
        """Whether the selected model is the champion."""
        return self.ranking.champion == self.ranking.selected_model

    @property
    def model_uri(self) -> str:
        """The champion's model URI, quoted for a POSIX shell."""
        return shlex.quote(f"models:/{self.ranking.benchmark_key.registered_name}@{CHAMPION}")


@dataclass(frozen=True)
class LogSection:
    """The rankings of one version of a log, read with one set of read options."""

    title: str
    dataset: DatasetSummary
    #: One card for each ranking that is not superseded by newer data of the same name.
    task_cards: list[TaskCard]
    rankings: list[Ranking]

    @property
    def worklist_cards(self) -> list[TaskCard]:
        """The cards with a worklist, deadlines first. A user's deadline suppresses any assumed deadline."""
        pairs = [(card, card.snapshot.worklist) for card in self.task_cards if card.snapshot.worklist]
        if any(worklist.has_deadline and not worklist.deadline_is_assumed for _, worklist in pairs):
            pairs = [(card, worklist) for card, worklist in pairs if not worklist.deadline_is_assumed]
        return [card for card, _ in sorted(pairs, key=lambda pair: not pair[1].has_deadline)]

    @property
    def deadline_worklist(self) -> WorklistSummary | None:
        """The first worklist that has a deadline and whose model is not graded `UNRELIABLE`."""
        worklists = (card.snapshot.worklist for card in self.worklist_cards if card.grade != Grade.UNRELIABLE)
        return next((worklist for worklist in worklists if worklist and worklist.has_deadline), None)

    @property
    def forecast_card(self) -> TaskCard | None:
        """A card that has a forecast, preferably that of the task `workload`, whose verdict grades it."""
        cards = [card for card in self.task_cards if card.snapshot.forecast]
        return max(cards, key=lambda card: card.ranking.benchmark_key.is_workload, default=None)


def build_log_sections(leaderboard: Leaderboard) -> list[LogSection]:
    """Build one section per version of each log, sorted by name and then newest first."""
    groups: dict[tuple[object, ...], list[Ranking]] = {}
    requested_at = leaderboard.last_requested_at
    for ranking in sorted(leaderboard.rankings, key=lambda item: -requested_at.get(item.benchmark_key, 0)):
        groups.setdefault(_get_log_version_key(ranking), []).append(ranking)

    sections: list[LogSection] = []
    for rankings in sorted(groups.values(), key=lambda group: group[0].benchmark_key.dataset):
        name = rankings[0].benchmark_key.dataset
        current = sorted((ranking for ranking in rankings if ranking.is_current), key=_get_card_sort_key)
        # The smaller training sets of a learning curve have no champion.
        current = [ranking for ranking in current if ranking.train_fraction == 1] or current
        cards = [_build_task_card(leaderboard, ranking) for ranking in current]
        title = f"{name} (an earlier run)" if any(section.title == name for section in sections) else name
        sections.append(LogSection(title, rankings[0].dataset, cards, rankings))
    return sections


def _get_log_version_key(ranking: Ranking) -> tuple[object, ...]:
    """Identify a version of a log by its summary. An outcome's fingerprint also depends on its labels."""
    log = ranking.dataset
    counts = log.case_count, log.event_count, log.activity_count, log.open_case_count
    return ranking.benchmark_key.dataset, *counts, log.start_date, log.end_date, *sorted(log.excluded_columns)


def _get_card_sort_key(ranking: Ranking) -> tuple[bool, bool, str]:
    """Order regression tasks first, then other tasks with a duration unit, then the rest, each by name."""
    is_regression = bool(ranking.selected_diagnostics and ranking.selected_diagnostics.regression)
    return not is_regression, not get_duration_unit(ranking), ranking.benchmark_key.task


def _build_task_card(leaderboard: Leaderboard, ranking: Ranking) -> TaskCard:
    title = format_task_question(ranking.benchmark_key.task, get_duration_unit(ranking))
    snapshot = leaderboard.snapshots.get(ranking.benchmark_key, ReportSnapshot())
    return TaskCard(ranking, title, assess_model(ranking), snapshot)
