"""Chronos-2 as a count-level model: a pretrained time-series transformer, used without fine-tuning."""

from functools import cache
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from zoo.data.events import Array
from zoo.models.counts.base import CountForecast, CountModel
from zoo.settings import Fixed, Space


@cache
def _load_pipeline(checkpoint: str) -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained(checkpoint)


class Chronos2(CountModel):
    """Forecasts the three series jointly or, with `joint=false`, separately. The point is the median."""

    space: ClassVar[Space] = {"checkpoint": Fixed("amazon/chronos-2"), "joint": Fixed(True)}

    def get_unavailable_reason(self) -> str | None:
        return None if find_spec("chronos") else "it needs chronos-forecasting: run `make workload`"

    def forecast(self, history: Array, week_count: int, quantile_levels: Array) -> CountForecast:
        pipeline, inputs = _load_pipeline(self.settings["checkpoint"]), history.astype(np.float32)
        quantiles, medians = pipeline.predict_quantiles(
            [inputs] if self.settings["joint"] else list(inputs), week_count, quantile_levels.tolist()
        )
        return CountForecast(np.concatenate(medians), np.concatenate(quantiles))
