"""AutoETS and AutoTheta from the optional library statsforecast, fitted on each series separately."""

from importlib.util import find_spec
from typing import ClassVar

import numpy as np

from zoo.data.events import Array
from zoo.models.counts.base import CountForecast, CountModel
from zoo.settings import Fixed, Space

# statsforecast declares pandas<3, so a plain installation would select an old release or downgrade pandas.
INSTALL_COMMAND = (
    "pip install coreforecast fugue statsmodels utilsforecast && pip install --no-deps statsforecast"
)


class _StatsforecastModel(CountModel):
    """Wraps the class `class_name` of `statsforecast.models`, with its native prediction intervals."""

    class_name: ClassVar[str]
    requirements = ("statsforecast",)

    def get_unavailable_reason(self) -> str | None:
        return None if find_spec("statsforecast") else f"it needs statsforecast: {INSTALL_COMMAND}"

    def forecast(self, history: Array, week_count: int, quantile_levels: Array) -> CountForecast:
        from statsforecast import models

        # A quantile is a bound of the central interval with this coverage, in percent.
        coverages = [round(200 * abs(level - 0.5)) for level in quantile_levels]
        keys = [
            f"{'lo' if level < 0.5 else 'hi'}-{coverage}" if coverage else "mean"
            for level, coverage in zip(quantile_levels, coverages, strict=True)
        ]
        model = getattr(models, self.class_name)(season_length=self.settings["season_length"])
        outputs = [model.forecast(series, week_count, level=sorted({*coverages} - {0})) for series in history]
        quantiles = [np.column_stack([output[key] for key in keys]) for output in outputs]
        return CountForecast(np.array([output["mean"] for output in outputs]), np.array(quantiles))


class AutoEts(_StatsforecastModel):
    """Exponential smoothing, with the error, trend and season types selected by AICc."""

    class_name = "AutoETS"
    space: ClassVar[Space] = {"season_length": Fixed(1)}


class AutoTheta(_StatsforecastModel):
    """The best of four Theta models by in-sample error, seasonally adjusted if a test finds a season."""

    class_name = "AutoTheta"
    space: ClassVar[Space] = {"season_length": Fixed(1)}
