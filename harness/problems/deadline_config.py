"""The options that state the deadline at which `benchmark` and `evaluate` score a model's risks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BeforeValidator

from harness.common.naming import compute_digest
from harness.common.yamlfile import YamlRecord
from harness.logs.readers.holiday_file import read_holidays
from harness.problems.protocols.protocol import Protocol
from harness.problems.tasks.task import Task, find_task
from zoo.errors import UserError, format_list
from zoo.inference.deadlines.rules import DeadlineOptions

type HolidayItems = str | Path | Sequence[str | date | Path]
#: Increment this when the replay or the scores change, so that stored scores are computed again.
DEADLINE_SCORES_VERSION = 1
NO_DEADLINE_TASK_MESSAGE = "--deadline scores the task remaining-time under the protocol live"


@dataclass(frozen=True)
class DeadlineConfig:
    """An SLA, and the number of cases that are picked from each worklist (`None` for the default)."""

    options: DeadlineOptions
    daily_budget: int | None = None

    @property
    def digest(self) -> str:
        """The hash that is equal for scores which are comparable on one benchmark."""
        return compute_digest(DEADLINE_SCORES_VERSION, asdict(self))

    @property
    def label(self) -> str:
        """The SLA as display text, such as `16 working hours, paused in Waiting`."""
        options = self.options
        holidays = options.holidays and f"holidays {format_list(options.holidays, 3)}"
        pauses = options.pause_statuses and f"paused in {format_list(options.pause_statuses)}"
        return ", ".join(
            str(part) for part in (options.deadline, options.working_hours, holidays, pauses) if part
        )


def _to_items(value: Any) -> Any:
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _to_text(value: object) -> str | None:
    return None if value is None else str(value)


class DeadlineFields(YamlRecord):
    """The deadline options as a suite entry or an API call gives them. Holiday files are not yet read."""

    #: YAML parses a plain number or date, which are valid deadlines.
    deadline: Annotated[str | None, BeforeValidator(_to_text)] = None
    working_hours: str | None = None
    holidays: Annotated[list[str | date | Path], BeforeValidator(_to_items)] = []  # noqa: RUF012
    pause_status: Annotated[list[str], BeforeValidator(_to_items)] = []  # noqa: RUF012
    daily_budget: int | None = None

    @classmethod
    def from_arguments(
        cls,
        deadline: str | None,
        working_hours: str | None,
        holidays: HolidayItems,
        pause_status: str | Sequence[str],
        daily_budget: int | None,
    ) -> Self:
        """Collect the arguments of an API function. `build_deadline_config` validates them."""
        lists = {"holidays": _to_items(holidays), "pause_status": _to_items(pause_status)}
        return cls.model_construct(
            deadline=_to_text(deadline), working_hours=working_hours, daily_budget=daily_budget, **lists
        )

    def resolve_holiday_paths(self, directory: Path) -> Self:
        """Replace each entry of `holidays` that names a file in `directory` by that file's path."""
        paths = [directory / str(item) for item in self.holidays]
        items = [
            path if path.suffix and path.is_file() else item
            for path, item in zip(paths, self.holidays, strict=True)
        ]
        return self.model_copy(update={"holidays": items})

    def override_deadline(self, other: DeadlineFields) -> Self:
        """Apply the options that are set in `other`. Its `deadline` also discards the previous SLA."""
        names = [
            name
            for name in DeadlineFields.model_fields
            if other.deadline or getattr(other, name) not in (None, [])
        ]
        return self.model_copy(update={name: getattr(other, name) for name in names})

    def build_deadline_config(self, has_issued_deadlines: bool = False) -> DeadlineConfig | None:
        """Validate the options and read the holiday files. Return `None` if there is no deadline to score.

        With `has_issued_deadlines`, worklist files supply the due times, so `deadline` is optional.
        """
        holidays, statuses = read_holidays(self.holidays), list(map(str, self.pause_status))
        options = DeadlineOptions(self.deadline, self.working_hours, holidays, statuses)
        options.check_deadline_present()
        budget, has_deadline = self.daily_budget, bool(self.deadline) or has_issued_deadlines
        if budget is not None and not has_deadline:
            raise UserError(
                f"--daily-budget is {budget}, which requires --deadline. Add it, or remove the budget."
            )
        if budget is not None and not (isinstance(budget, int) and budget >= 1):
            raise UserError(f"--daily-budget must be an integer above 0, but is {budget!r}.")
        return DeadlineConfig(options, budget) if has_deadline else None


def select_default_protocol(task_name: str, deadline: DeadlineConfig | None) -> str | None:
    """Return `live` if `deadline` is scored for the task, which requires that protocol, and else `None`."""
    return "live" if deadline and supports_sla(find_task(task_name)) else None


def can_score_deadline(task: Task, protocol: Protocol) -> bool:
    """Return whether a model for `task` under `protocol` has a risk that a case ends after its deadline."""
    return protocol.evaluates_open_cases and supports_sla(task)


def supports_sla(task: Task) -> bool:
    """Return whether `task` is the time until a case ends or reaches a milestone, which an SLA limits."""
    return task.awaits == "end" and task.duration and not task.is_workload
