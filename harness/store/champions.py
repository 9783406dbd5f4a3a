"""Store and load the artifacts of a refit: the selected model, retrained on the whole log."""

import json
from dataclasses import dataclass, field

from harness.common.naming import compute_digest
from harness.migrations import migrate_snapshot
from harness.scoring.selection import ModelSelection
from harness.store import runs
from harness.store.connection import Store
from harness.store.transitions import CHAMPION
from harness.store.worklist_records import ForecastPeriod, WorklistRows
from zoo.storage import from_json, to_json

FEATURE_IMPORTANCE_FILE, SNAPSHOT_FILE = "drivers.json", "outlook.json"


@dataclass(frozen=True)
class WorklistSummary:
    """The worklist and its counts. `as_of` is an ISO 8601 string."""

    as_of: str
    open_case_count: int
    #: The case age at which a case is late, and whether it is a default because the user set no deadline.
    deadline_days: float | None
    deadline_is_assumed: bool
    #: The number of cases whose outcome is already positive (late, or matching the outcome rule), and the
    #: expected number among the others.
    positive_count: int
    expected_positive_count: float
    #: All open cases or, in a snapshot of format 3, at most 15.
    rows: WorklistRows
    #: The time zone of `as_of`, of the rows and of the forecast, if it is known.
    timezone: str | None = None
    #: The label and the digest of `benchmark --deadline`, which replaces `deadline_days`.
    deadline_rule: str = ""
    deadline_digest: str = ""

    @property
    def has_deadline(self) -> bool:
        """Whether the positive outcome is to be late."""
        return bool(self.deadline_days or self.deadline_rule)


@dataclass(frozen=True)
class ReportSnapshot:
    """Report data precomputed with the refitted model. It contains the open cases' ids and histories."""

    #: By feature name: a description of the direction of its effect on the prediction.
    feature_effects: dict[str, str] = field(default_factory=dict)
    worklist: WorklistSummary | None = None
    forecast: list[ForecastPeriod] = field(default_factory=list)
    #: An error message for each section that could not be computed.
    failures: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        """Whether every section was computed, and the worklist has all open cases."""
        return not self.failures and (not self.worklist or self.worklist.rows.histories is not None)


def compute_refit_key(selection: ModelSelection) -> str:
    """Return the `key` tag of the run that holds the refit of the selected model."""
    return compute_digest(CHAMPION, selection.selected.seed_results[0].key)


def find_refit_run_id(store: Store, selection: ModelSelection | None) -> str | None:
    """Return the id of the finished refit run for `selection`, or `None` if there is none."""
    return runs.find_finished_run_id(store, compute_refit_key(selection)) if selection else None


def load_feature_importance(store: Store, run_id: str | None) -> dict[str, float]:
    """Load the importance of each feature from a refit run. Return `{}` if `run_id` is `None`."""
    return runs.load_json_artifact(store, run_id, FEATURE_IMPORTANCE_FILE) if run_id else {}


def load_snapshot(store: Store, run_id: str | None) -> ReportSnapshot | None:
    """Load the report snapshot of a refit run. Return `None` for formats 1 and 2, which have none."""
    if run_id is None or SNAPSHOT_FILE not in [file.path for file in store.client.list_artifacts(run_id)]:
        return None
    return from_json(migrate_snapshot(runs.load_json_artifact(store, run_id, SNAPSHOT_FILE)), ReportSnapshot)


def save_snapshot(store: Store, run_id: str, snapshot: ReportSnapshot) -> None:
    """Log `snapshot` as a JSON artifact of the refit run."""
    # `log_dict` would indent every number of the worklist.
    store.client.log_text(run_id, json.dumps(to_json(snapshot), separators=(",", ":")), SNAPSHOT_FILE)
