"""Evaluation protocols, which split rows into training, validation and test sets.

The docstring of each class in `PROTOCOLS` is its one-line description in the command line's inventory.
"""

from pydantic import ValidationError

from harness.common.naming import split_settings
from harness.problems.protocols.cross_validation import CollabCv5, Cv5, ResourcePrefix
from harness.problems.protocols.holdout import Holdout
from harness.problems.protocols.live import RollingOriginBacktest
from harness.problems.protocols.outcome_holdout import OutcomeHoldout
from harness.problems.protocols.protocol import Protocol
from harness.problems.protocols.temporal import Temporal
from zoo.errors import UserError, make_unknown_name_error

PROTOCOLS: dict[str, type[Protocol]] = {
    "temporal": Temporal,
    "live": RollingOriginBacktest,
    "cv5": Cv5,
    "holdout": Holdout,
    "outcome-holdout": OutcomeHoldout,
    "collab-cv5": CollabCv5,
    "resource-prefix": ResourcePrefix,
}


def find_protocol(spec: str) -> Protocol:
    """Parse `name` or `name:key=value,...` into a protocol whose `name` is `spec`."""
    name, settings = split_settings(spec)
    if name not in PROTOCOLS:
        raise make_unknown_name_error("protocol", name, PROTOCOLS)
    keys = [field.alias or key for key, field in PROTOCOLS[name].model_fields.items() if not field.exclude]
    for key in settings:
        if key not in keys:
            raise make_unknown_name_error(f"{name} setting", key, keys)
    try:
        return PROTOCOLS[name].model_validate(settings | {"name": spec})
    except ValidationError as error:
        key, reason = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise UserError(f"The {name} setting {key} cannot be {settings[key]!r}. {reason}.") from None


def get_protocol_class(spec: str) -> type[Protocol]:
    """Return the class of a stored result's protocol `spec`, or the base class if its name is unknown."""
    return PROTOCOLS.get(spec.partition(":")[0], Protocol)
