"""The stored `Result` of one model on one benchmark, and the types of its fields."""

from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum, auto
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from harness.common.naming import compute_digest, make_slug
from harness.migrations import migrate_result
from harness.scoring.budget import TuningBudget
from harness.scoring.dataset_summary import DatasetSummary
from harness.scoring.deadline_results import DeadlineScores
from harness.scoring.trials import StudyRecord
from harness.scoring.workload_metrics import WORKLOAD
from zoo.storage import FORMAT_VERSION, check_format_version, from_json


class UnrankedReason(StrEnum):
    """Why a result is shown but not ranked. The values are stored."""

    #: The model has look-ahead features, so it is also ineligible as champion.
    LOOKAHEAD = auto()
    CONSTANT_TARGET = auto()
    #: The ranking has the other refit policy. This is decided when ranking, so it is never stored.
    REFIT_POLICY = auto()


class NaiveRule(StrEnum):
    """A prediction rule that needs no tuned model. The values are stored."""

    MAJORITY_CLASS = auto()
    MEDIAN = auto()
    KAPLAN_MEIER = auto()
    ZERO = auto()
    #: Predicts the target's current value.
    PERSISTENCE = auto()
    ACTIVITY_LOOKUP = auto()
    #: The count-level model `naive`.
    RECENT_COUNTS = auto()
    #: The model `baseline`, which is the reference where no other rule was scored.
    BASELINE = auto()


@dataclass(frozen=True, order=True)
class BenchmarkKey:
    """The identity of a ranking. Only results with equal keys are ranked together."""

    dataset: str
    task: str
    protocol: str
    fingerprint: str
    task_version: int
    protocol_version: int
    metric: str
    #: Stored, so that results can be ranked without the plug-in that their metric came from.
    higher_is_better: bool = field(compare=False)

    @property
    def digest(self) -> str:
        """The hash of the compared fields, which is the value of the run tag `contest`."""
        return compute_digest(*(getattr(self, item.name) for item in fields(self) if item.compare))

    def to_sort_key(self, score: float) -> float:
        """Negate `score` if higher is better, so that an ascending sort puts the best score first."""
        return -score if self.higher_is_better else score

    @property
    def is_workload(self) -> bool:
        """Whether the test rows are weekly counts instead of prefixes."""
        return self.task == WORKLOAD

    @property
    def sequence_label(self) -> str:
        """The plural noun for the values of the test predictions' column `sequence`."""
        return "series forecasts" if self.is_workload else "cases"

    @property
    def registered_name(self) -> str:
        return get_registered_name(self.dataset, self.task)


def get_registered_name(dataset: str, task: str) -> str:
    """Return the name of the registered model for `dataset` and `task` in the MLflow registry."""
    # MLflow allows spaces and dots here, so a file's name stays recognisable.
    return f"{make_slug(dataset) if set(dataset) & set('/:@%#?\\') else dataset}-{make_slug(task)}"


class FoldScore(NamedTuple):
    """The value of one metric on the test rows of one fold."""

    fold: int
    metric: str
    value: float
    row_count: int


class LengthScore(NamedTuple):
    """The primary metric over all folds' prefixes of one length."""

    length: int
    value: float
    row_count: int


@dataclass(frozen=True)
class BacktestScores:
    """The primary metric on the earlier half of a backtest, for selection, and on the later, as holdout."""

    selection_score: float
    holdout_score: float
    holdout_block_scores: list[float]


@dataclass(frozen=True)
class AssessedScores:
    """The primary metric on the holdout rows that are not prefixes of completed cases, and by block."""

    score: float
    block_scores: list[float]


@dataclass(frozen=True)
class NaiveRuleScore:
    """The primary metric of a naive rule, on the same test rows as the result that holds it."""

    kind: NaiveRule
    fold_scores: list[float]
    block_scores: list[float]
    backtest: BacktestScores | None = None
    assessed: AssessedScores | None = None

    @property
    def mean_score(self) -> float:
        return float(np.mean(self.fold_scores))


@dataclass(frozen=True)
class Result:
    """One model's scores on one benchmark for one seed, over all folds. It is stored as `result.json`."""

    benchmark_key: BenchmarkKey
    dataset: DatasetSummary
    #: The model name with its settings, such as `lightgbm:leaves=31`.
    model: str
    seed: int
    #: The hash that identifies the fits from which this result was scored.
    key: str
    status: Literal["finished", "failed", "declined"] = "finished"
    #: Why the result failed or was declined.
    reason: str = ""
    unranked_reason: UnrankedReason | None = None
    scores: list[FoldScore] = field(default_factory=list)
    length_scores: list[LengthScore] = field(default_factory=list)
    #: The primary metric on each block of test sequences.
    block_scores: list[float] = field(default_factory=list)
    #: Set only for a user's log under a chronological protocol.
    backtest: BacktestScores | None = None
    #: Set only if some test rows are prefixes of completed cases, which a verdict does not count.
    assessed: AssessedScores | None = None
    #: The primary metric on each fold's validation rows, and the settings of its best trial. Both are
    #: empty for external predictions.
    validation_scores: list[float] = field(default_factory=list)
    settings: list[dict[str, Any]] = field(default_factory=list)
    #: Each fold's trials, or the members of a fixed ensemble. It is empty if each fold had a single fit.
    studies: list[StudyRecord] = field(default_factory=list)
    #: The tasks that shared the fits.
    fitted_tasks: list[str] = field(default_factory=list)
    #: The number of tuning trials that were run, summed over folds.
    trial_count: int = 0
    fit_seconds: float = 0.0
    latency_ms: float = 0.0
    peak_megabytes: float = 0.0
    notes: list[str] = field(default_factory=list)
    naive_rule_scores: list[NaiveRuleScore] = field(default_factory=list)
    budget: TuningBudget = field(default_factory=TuningBudget)
    #: The hash of the user's code, the files that settings name, and the log's column names and end
    #: activities. A newer result with a different hash supersedes this one, whatever its tuning budget.
    config_hash: str = ""
    #: The scores at the latest `--deadline`, which are added after the result is recorded.
    deadline_scores: DeadlineScores | None = None
    #: The refit policy that the result follows. `None` if no policy applies: the model's name overrides it,
    #: the model has no validation rows, or an external result of formats 1 to 3 did not declare one.
    refit_policy: bool | None = None
    #: Whether `refit_policy` was derived from the model's settings, as runs of formats 1 to 3 had no policy.
    is_policy_inferred: bool = False

    @property
    def is_tuned(self) -> bool:
        """Whether `studies` holds the trials of a search. It is false for results of formats 1 to 3."""
        return any(study.distributions for study in self.studies)

    def get_fold_scores(self, metric: str) -> list[float]:
        """Return the value of `metric` on each fold, or an empty list if it was not computed."""
        return [score.value for score in self.scores if score.metric == metric]

    def compute_mean_scores(self) -> dict[str, float]:
        """Compute each metric's mean over folds."""
        names = dict.fromkeys(score.metric for score in self.scores)
        return {name: float(np.mean(self.get_fold_scores(name))) for name in names}

    def to_json(self) -> dict[str, Any]:
        """Return the content of `result.json`, with the format version."""
        return {"format": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Parse the content of `result.json`, migrating earlier formats."""
        check_format_version(content["format"], "A result in this store")
        return from_json(migrate_result(content), cls)
