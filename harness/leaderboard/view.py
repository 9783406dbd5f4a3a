"""The options of `leaderboard` that select results and change how they are shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from harness.leaderboard.ranking import Ranking
from harness.scoring.result_filter import ResultFilter, match_names
from harness.scoring.results import Result
from zoo.errors import UserError, format_list, make_unknown_name_error


@dataclass(frozen=True)
class LeaderboardView:
    """A selection of results, with display options. The default shows all results under their own names."""

    result_filter: ResultFilter = field(default_factory=ResultFilter)
    #: The names to show in tables and charts, by model.
    display_names: Mapping[str, str] = field(default_factory=dict)
    #: The models to compare with published scores. If empty, each ranking's selected model is compared.
    published_models: Sequence[str] = ()

    @property
    def is_default(self) -> bool:
        """Whether the view has no filter and no display option."""
        return not (any(vars(self.result_filter).values()) or self.display_names or self.published_models)

    def resolve_models(self, results: Sequence[Result]) -> Self:
        """Check the display names against the models of `results`, and expand `published_models`."""
        models = sorted({result.model for result in results})
        for model, name in self.display_names.items():
            if model not in models:
                raise make_unknown_name_error("result for the model", model, models)
            if not (name.strip() and name.isprintable()):
                raise UserError(f"The display name of {model} must be printable text, not {name!r}.")
            if len(owners := [item for item in models if self.display_names.get(item, item) == name]) > 1:
                raise UserError(f"{format_list(owners)} would have the same display name, {name!r}.")
        return replace(self, published_models=match_names(self.published_models, models, "model"))

    def apply_to(self, ranking: Ranking) -> Ranking:
        """Return `ranking` with the display options."""
        return replace(ranking, display_names=self.display_names, published_models=self.published_models)
