"""Output heads: one class for each type of prediction, used by both the benchmark and the server."""

from typing import Annotated

from pydantic import Field

from zoo.inference.heads.base import OutputHead
from zoo.inference.heads.binary import OutcomeHead
from zoo.inference.heads.classification import MulticlassHead
from zoo.inference.heads.duration import DurationHead
from zoo.inference.heads.exceedance import ExceedanceHead
from zoo.inference.heads.regression import RegressionHead
from zoo.inference.heads.suffix import SuffixHead

#: The discriminated union that deserialises a stored head.
AnyHead = Annotated[
    MulticlassHead | RegressionHead | OutcomeHead | SuffixHead | DurationHead | ExceedanceHead,
    Field(discriminator="name"),
]
HEAD_CLASSES: dict[str, type[OutputHead]] = {
    "class": MulticlassHead,
    "number": RegressionHead,
    "outcome": OutcomeHead,
    "suffix": SuffixHead,
    "time": DurationHead,
    "deadline": ExceedanceHead,
    "workload": DurationHead,
}
