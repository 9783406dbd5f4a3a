"""Classification of the date columns of a table with one row per case."""

import re
from dataclasses import dataclass

import numpy as np

from harness.logs.layouts.creation import CREATION_WORDS
from harness.logs.leakage import split_words
from zoo.data.events import Array

# The first pattern that matches the words of a column name gives its kind.
_NAME_PATTERN_BY_KIND = {
    "planned": re.compile(
        r"\b(?:due|deadline|plan|target|expected|estimat|schedul|promis|forecast|desired|sla|ola|breach|soll"
        r"|fallig|frist|geplant|echeance|prevu|previst|venc|limite|prazo|scadenza|needed|required)"
        r"|\b(?:time to|temps d|tiempo|tempo (?:para|di)|resolve by|respond by)"
    ),
    "updated": re.compile(
        r"updat|modif|chang|aktualis|geandert|anderung|mise a jour|ac?tualiz|aggiorn|gewijzigd"
    ),
    "volatile": re.compile(r"\b(?:last|latest|letzte|dernier|ultim|export|extract|snapshot|viewed|re ?open)"),
    "created": re.compile(rf"\b{CREATION_WORDS}"),
    "end": re.compile(
        r"\b(?:clos|(?:re)?sol[uv]|done|complet|finish|end(?:e|ed)?\b|cancel|geschlossen|abgeschlossen|erledig"
        r"|gelost|losung|abschluss|schliess|clotur|ferm|cierre|cerrad|resuelt|fecha(?:d|m)|encerr|conclu|chius"
        r"|riso|gesloten|opgelost)"
    ),
}
# The fraction of rows in which two columns must be in order. The remainder tolerates data entry errors.
_MIN_ORDERED_FRACTION = 0.9
_MIN_FILLED_FRACTION = 0.99
# A column is a copy of another if it is within this tolerance, as `sys_created_on` is of `opened_at`.
_COPY_TOLERANCE = np.timedelta64(60, "s")


@dataclass(frozen=True)
class DateRoles:
    """The roles of the date columns of a ticket list."""

    created: str
    #: The milestones after the creation, in process order, and those among them that may end a case.
    milestones: list[str]
    end_milestones: list[str]
    updated: str | None
    #: The columns that are known at the creation, such as a due date.
    attributes: list[str]


def classify_name(name: str) -> str | None:
    """Return the kind of date that the column name `name` denotes, if any."""
    words = split_words(name)
    return next((kind for kind, pattern in _NAME_PATTERN_BY_KIND.items() if pattern.search(words)), None)


def find_creation_column(times: dict[str, Array]) -> str | None:
    """Return the earliest of the filled columns, preferring those that are named as a creation time."""
    filled = [name for name in times if (~np.isnat(times[name])).mean() >= _MIN_ORDERED_FRACTION]
    candidates = [name for name in filled if classify_name(name) == "created"]
    candidates = candidates or [name for name in filled if classify_name(name) is None]
    return min(candidates, key=lambda name: _count_predecessors(times, name, candidates), default=None)


def assign_date_roles(times: dict[str, Array], created: str, has_open_status: Array) -> DateRoles:
    """Classify the date columns `times` by their names, and by their order and fill rates.

    `has_open_status` is a mask of the rows whose status is named as a working status.
    """
    kinds = {
        name: classify_name(name) for name in times if name != created and not np.isnat(times[name]).all()
    }
    for name, kind in kinds.items():
        offsets = (times[name] - times[created])[~np.isnat(times[name] - times[created])]
        if kind in (None, "created") and (offsets <= _COPY_TOLERANCE).mean() >= _MIN_ORDERED_FRACTION:
            kinds[name] = "planned" if (offsets < -_COPY_TOLERANCE).mean() > 0.5 else "volatile"
        elif kind == "end" and has_open_status.sum() > 2 and not np.isnat(times[name][has_open_status]).any():
            # Open cases have this end date too, so it is the time of the last change.
            kinds[name] = "volatile"
        elif kind is None and _is_fixed_offset(offsets):
            kinds[name] = "planned"

    def select(*selected_kinds: str | None) -> list[str]:
        names = [name for name in kinds if kinds[name] in selected_kinds]
        return sorted(names, key=lambda name: _count_predecessors(times, name, names))

    def is_filled(name: str) -> bool:
        return bool((~np.isnat(times[name])).mean() >= _MIN_FILLED_FRACTION)

    unnamed = select(None, "created")
    ends = select("end") or [name for name in unnamed if not is_filled(name)][-1:]
    updated = [name for name in select("updated") if is_filled(name)] or select("updated")
    updated = updated or [
        name for name in unnamed if is_filled(name) and ends and _precedes(times[ends[-1]], times[name])
    ]
    # A milestone precedes the end. A column that does not is a plan, or was written after the end.
    steps = [
        name
        for name in unnamed
        if name not in (*ends, *updated)
        and all(_precedes(times[name], times[end]) for end in (*ends[-1:], *updated[-1:]))
    ]
    return DateRoles(created, [*steps, *ends], ends, next(reversed(updated), None), select("planned"))


def _precedes(earlier: Array, later: Array) -> bool:
    """Return whether `earlier` is on or before the day of `later` in nearly all rows that have both."""
    earlier, later = earlier.astype("datetime64[D]"), later.astype("datetime64[D]")
    return bool((earlier <= later).sum() >= _MIN_ORDERED_FRACTION * (~np.isnat(later - earlier)).sum())


def _is_fixed_offset(offsets: Array) -> bool:
    """Return whether `offsets` take a few positive values, as the due dates of an SLA do."""
    return len(offsets) >= 50 and len(np.unique(offsets)) <= 5 and offsets.min() > np.timedelta64(0, "s")


def _count_predecessors(times: dict[str, Array], name: str, others: list[str]) -> int:
    """Count the `others` that are more often before the column `name` than after it."""
    return sum(
        bool((times[other] < times[name]).sum() > (times[other] > times[name]).sum()) for other in others
    )
