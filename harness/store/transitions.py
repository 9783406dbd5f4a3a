"""Change a registered model's champion as one transaction, with EDIT permission only.

The registry has no transactions, so a transition is first written to a tag of the registered model (a
write-ahead log), and setting `@champion` commits it. If another alias then cannot be set, the aliases are
restored. A committed transition that is neither restored nor complete is pending: readers take its aliases
in place of the stored ones, and the next writer completes it.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Self

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from harness.store.permissions import is_permission_denied

CHAMPION, CHALLENGER, PREVIOUS = "champion", "challenger", "previous"
#: The aliases in the order in which a transition sets them.
PROMOTION_ALIASES = (CHAMPION, PREVIOUS, CHALLENGER)
#: Version tag: the reason for the promotion decision. Empty or absent until a decision is made.
DECISION_TAG = "decision"
#: Version tag: the verdict text, if the verdict advises against using the version.
WARNING_TAG = "warning"
_TRANSITION_TAG = "pending_transition"


@dataclass(frozen=True)
class Transition:
    """A change of the promotion aliases, as recorded in the write-ahead log."""

    #: `benchmark`, `promote` or `rollback`.
    command: str
    #: The version number for each of `PROMOTION_ALIASES`. An alias with the champion's number is unset.
    aliases: dict[str, str]
    #: The `DECISION_TAG` values to write, by version number.
    decisions: dict[str, str]

    @classmethod
    def find_pending(cls, model: RegisteredModel) -> Self | None:
        """Return the committed but incomplete transition of `model`, or `None` if there is none."""
        if not (text := model.tags.get(_TRANSITION_TAG)):
            return None
        transition = cls(**json.loads(text))
        return transition if transition.aliases[CHAMPION] == str(model.aliases.get(CHAMPION)) else None

    def apply(self, client: MlflowClient, name: str) -> None:
        """Log, commit and complete the transition on the registered model `name`. On failure, restore its
        aliases.
        """
        aliases = client.get_registered_model(name).aliases
        client.set_registered_model_tag(name, _TRANSITION_TAG, json.dumps(asdict(self), ensure_ascii=False))
        try:
            _set_aliases(client, name, self.aliases)
        except MlflowException:
            # `@champion` is restored last, so the transition stays pending if a step of this fails too.
            if champion := aliases.get(CHAMPION):
                with suppress(MlflowException):
                    numbers = {key: str(aliases.get(key, champion)) for key in reversed(PROMOTION_ALIASES)}
                    _set_aliases(client, name, numbers)
                    _delete_unset_aliases(client, name)
            raise
        self.complete(client, name)

    def complete(self, client: MlflowClient, name: str) -> None:
        """Write the rest of a committed transition. It is idempotent, and skips deleted versions."""
        _set_aliases(client, name, self.aliases)
        for number, reason in self.decisions.items():
            if find_version(client, name, number):
                client.set_model_version_tag(name, number, DECISION_TAG, reason)
        _delete_unset_aliases(client, name)
        client.set_registered_model_tag(name, _TRANSITION_TAG, "")


def get_alias_numbers(model: RegisteredModel) -> dict[str, str]:
    """Return the version number of every alias, as it is once any pending transition is complete."""
    transition = Transition.find_pending(model)
    numbers = {alias: str(number) for alias, number in model.aliases.items()}
    numbers |= transition.aliases if transition else {}
    unset_aliases = [alias for alias in (PREVIOUS, CHALLENGER) if numbers.get(alias) == numbers.get(CHAMPION)]
    return {alias: number for alias, number in numbers.items() if alias not in unset_aliases}


def get_or_none[Entity](getter: Callable[..., Entity], *arguments: str) -> Entity | None:
    """Call an MLflow `getter` with `arguments`. Return `None` if the entity does not exist."""
    try:
        return getter(*arguments)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def find_version(client: MlflowClient, name: str, number: str | None) -> ModelVersion | None:
    """Return version `number` of the registered model `name`, or `None` if it is empty or was deleted."""
    return get_or_none(client.get_model_version, name, number) if number else None


def _set_aliases(client: MlflowClient, name: str, numbers: dict[str, str]) -> None:
    """Point each alias in `numbers` at its version number, in order, skipping those that already match.

    An alias that equals `@champion` counts as unset. So a missing alias is not created for the champion's
    number, and an alias whose version was deleted is pointed at the champion.
    """
    stored_aliases = client.get_registered_model(name).aliases
    for alias, number in numbers.items():
        default = None if alias == CHAMPION else numbers[CHAMPION]
        if str(stored_aliases.get(alias, default)) != number:
            target = number if find_version(client, name, number) else numbers[CHAMPION]
            client.set_registered_model_alias(name, alias, target)


def _delete_unset_aliases(client: MlflowClient, name: str) -> None:
    """Delete the aliases that equal `@champion`. Without MANAGE permission they remain, and count as
    unset.
    """
    stored_aliases = client.get_registered_model(name).aliases
    for alias in (PREVIOUS, CHALLENGER):
        if alias in stored_aliases and stored_aliases[alias] == stored_aliases.get(CHAMPION):
            try:
                client.delete_registered_model_alias(name, alias)
            except MlflowException as error:
                if not is_permission_denied(error):
                    raise
