"""Selects results by the names of their log, task, protocol and model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from harness.scoring.results import Result
from zoo.errors import make_unknown_name_error


@dataclass(frozen=True)
class ResultFilter:
    """The names to select results by. An empty field matches every result."""

    logs: Sequence[str] = ()
    tasks: Sequence[str] = ()
    protocols: Sequence[str] = ()
    models: Sequence[str] = ()

    def filter_results(self, results: Sequence[Result]) -> list[Result]:
        """Return the matching `results`, or raise `UserError` if a name matches none."""
        for field, queries, get_name in (
            ("log", self.logs, attrgetter("benchmark_key.dataset")),
            ("task", self.tasks, attrgetter("benchmark_key.task")),
            ("protocol", self.protocols, attrgetter("benchmark_key.protocol")),
            ("model", self.models, attrgetter("model")),
        ):
            if queries:
                matched_names = match_names(queries, map(get_name, results), field)
                results = [result for result in results if get_name(result) in matched_names]
        return list(results)


def match_names(queries: Iterable[str], names: Iterable[str], field: str) -> list[str]:
    """Return the `names` that match `queries`, or raise `UserError` about `field` if a query matches none.

    A query matches all its variants: `lightgbm` matches `lightgbm:leaves=31` and `lightgbm (imported)`.
    """
    names, matched_names = sorted(set(names)), []
    for query in queries:
        pattern = re.compile(rf"{re.escape(query)}(:.*| \((external|imported.*)\))?")
        if not (matches := list(filter(pattern.fullmatch, names))):
            raise make_unknown_name_error(f"result for the {field}", query, names)
        matched_names += matches
    return list(dict.fromkeys(matched_names))
