"""Read and change the aliases of a registered model. The registry is the only record of the champion."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Self

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from harness.migrations import migrate_version_tags
from harness.scoring.results import BenchmarkKey
from harness.store.connection import Store, fetch_all_pages
from harness.store.descriptions import get_generated_section, replace_generated_section
from harness.store.permissions import translate_permission_errors
from harness.store.run_labels import label_version_run
from harness.store.transitions import (
    CHALLENGER,
    CHAMPION,
    DECISION_TAG,
    PREVIOUS,
    PROMOTION_ALIASES,
    Transition,
    find_version,
    get_alias_numbers,
    get_or_none,
)
from zoo.errors import UserError, make_unknown_name_error

#: Version tag: the number of the version that it replaced as champion.
_REPLACED_TAG = "replaced"
#: Version tag of a refit: the key of the result that selected it.
SELECTED_BY_TAG = "chosen_by"
_MAX_REASON_LENGTH = 4000
#: A search is a GET request. With this many run ids, its URL stays under 2,000 characters.
_MAX_RUN_IDS_PER_SEARCH = 40


@dataclass(frozen=True)
class Aliases:
    """A snapshot of the aliases of the registered model `name`."""

    store: Store
    name: str
    #: The version for each of `PROMOTION_ALIASES` that is set.
    versions: dict[str, ModelVersion]
    #: The version number for every alias, including the model family aliases.
    version_numbers: dict[str, str]
    #: An interrupted transition, whose aliases `versions` and `version_numbers` already include.
    pending_transition: Transition | None = None

    @classmethod
    def from_registry(cls, store: Store, name: str) -> Self:
        """Read the aliases of `name`. They are empty if the registered model does not exist."""
        if (model := get_or_none(store.client.get_registered_model, name)) is None:
            return cls(store, name, {}, {})
        numbers = get_alias_numbers(model)
        versions = {}
        for alias in PROMOTION_ALIASES:
            if version := find_version(store.client, name, numbers.get(alias)):
                versions[alias] = version
        return cls(store, name, versions, numbers, Transition.find_pending(model))

    @classmethod
    @translate_permission_errors()
    def from_name_or_uri(cls, store: Store, name_or_uri: str) -> Self:
        """Read the aliases for a model name or a `models:/` URI. Raise `UserError` if there are none."""
        name = name_or_uri
        if name.startswith("models:/"):
            name = name.removeprefix("models:/").partition("@")[0]
        if not (aliases := cls.from_registry(store, name)).versions:
            known_names = [model.name for model in store.client.search_registered_models()]
            raise make_unknown_name_error("registered model", name, known_names)
        return aliases

    def set_family_aliases(self, best_run_ids: dict[str, str]) -> None:
        """Point each model family's alias at the version of its best run, unless that version was deleted."""
        oldest_first = reversed(search_versions(self.store, best_run_ids.values()))
        versions = {version.run_id: version for version in oldest_first if version.name == self.name}
        for family, run_id in best_run_ids.items():
            if (version := versions.get(run_id)) and str(version.version) != self.version_numbers.get(family):
                self.store.client.set_registered_model_alias(self.name, family, version.version)

    def complete_pending_transition(self) -> None:
        """Write the remaining aliases and tags of an interrupted transition, if there is one."""
        if self.pending_transition:
            self.pending_transition.complete(self.store.client, self.name)
            self.update_model_description()
            self._label_runs()

    def set_challenger(self, version: ModelVersion, reason: str) -> None:
        """Set `@challenger` to `version`. The decision tag is written last, so a failed run decides again."""
        self.store.client.set_registered_model_alias(self.name, CHALLENGER, version.version)
        decision = reason[:_MAX_REASON_LENGTH]
        self.store.client.set_model_version_tag(self.name, version.version, DECISION_TAG, decision)

    def set_champion(self, version: ModelVersion, reason: str, command: str = "benchmark") -> str:
        """Set `@champion` to `version`, unset `@challenger`, and return a message that describes the
        change.
        """
        current, previous = self.versions.get(CHAMPION), self.versions.get(PREVIOUS)
        decisions = {str(version.version): reason[:_MAX_REASON_LENGTH]}
        if current and current.version != version.version:
            current_number = str(current.version)
            self.store.client.set_model_version_tag(self.name, version.version, _REPLACED_TAG, current_number)
            previous = current
            if all(current.tags.get(tag) == version.tags.get(tag) for tag in ("data", "protocol", "metric")):
                # Clear its decision: it is re-evaluated if it ranks first again, e.g. after a run is deleted.
                decisions[current_number] = ""
        return self._apply_transition(command, {CHAMPION: version, PREVIOUS: previous}, decisions)

    @translate_permission_errors()
    def promote_challenger(self) -> str:
        """Make `@challenger` the champion, and return a message that describes the change."""
        if message := self._resume_command("promote"):
            return message
        if CHALLENGER not in self.versions:
            raise UserError(f"{self.name} has no @{CHALLENGER}. A benchmark sets it if promotion is refused.")
        return self.set_champion(self.versions[CHALLENGER], "It was promoted manually.", "promote")

    @translate_permission_errors()
    def roll_back(self) -> str:
        """Restore `@previous` as champion. The current champion becomes `@challenger`, so `promote` undoes
        this.
        """
        if message := self._resume_command("rollback"):
            return message
        if PREVIOUS not in self.versions:
            raise UserError(f"{self.name} has no earlier champion to restore: @{PREVIOUS} is not set.")
        current, previous_version = self.versions.get(CHAMPION), self.versions[PREVIOUS]
        versions = {
            CHAMPION: previous_version,
            PREVIOUS: find_version(self.store.client, self.name, previous_version.tags.get(_REPLACED_TAG)),
            CHALLENGER: current or self.versions.get(CHALLENGER),
        }
        decisions = {str(current.version): "It was rolled back manually."} if current else {}
        return self._apply_transition("rollback", versions, decisions)

    def update_model_description(self) -> None:
        """Copy the champion's model card to the description of the registered model."""
        if champion := self.versions.get(CHAMPION):
            self._copy_model_card(champion)

    def _copy_model_card(self, champion: ModelVersion) -> None:
        card = get_generated_section(champion.description)
        card = card.replace(get_version_uri(champion), f"models:/{self.name}@{CHAMPION}")
        text = f"The champion is version {champion.version}.\n\n{card}"
        description = self.store.client.get_registered_model(self.name).description
        if (new_description := replace_generated_section(description, text)) != description:
            self.store.client.update_registered_model(self.name, new_description)

    def _label_runs(self) -> None:
        """Label the runs of the versions that have an alias, now or in this snapshot, from the registry.

        A failure is ignored: the aliases are committed, and the user may lack permission on the experiment.
        """
        with suppress(MlflowException):
            current_versions = self.from_registry(self.store, self.name).versions
            versions = [*self.versions.values(), *current_versions.values()]
            for version in {version.version: version for version in versions}.values():
                label_version_run(self.store, version, current_versions)

    def _resume_command(self, command: str) -> str | None:
        """Complete any pending transition. Return its message if `command` started it, otherwise `None`."""
        self.complete_pending_transition()
        if self.pending_transition and self.pending_transition.command == command:
            return self._format_champion_change(None, self.versions[CHAMPION])
        return None

    def _apply_transition(
        self, command: str, versions: dict[str, ModelVersion | None], decisions: dict[str, str]
    ) -> str:
        """Set the promotion aliases to `versions`, unset those without a version, and return a message."""
        champion = versions[CHAMPION]
        assert champion is not None
        numbers = {alias: str((versions.get(alias) or champion).version) for alias in PROMOTION_ALIASES}
        Transition(command, numbers, decisions).apply(self.store.client, self.name)
        # Publishing a leaderboard writes these too. Raising here would cause a second rollback.
        with suppress(MlflowException):
            self._copy_model_card(champion)
        self._label_runs()
        return self._format_champion_change(self.versions.get(CHAMPION), champion)

    def _format_champion_change(self, previous: ModelVersion | None, champion: ModelVersion) -> str:
        suffix = f", in place of {format_version(previous)}" if previous else ""
        return f"{self.name}@{CHAMPION} is now {format_version(champion)}{suffix}."


def get_version_uri(version: ModelVersion) -> str:
    """Return `models:/<name>/<version>`."""
    return f"models:/{version.name}/{version.version}"


def format_version(version: ModelVersion) -> str:
    """Format the version number and model name, as in `version 3 (lightgbm)`."""
    return f"version {version.version} ({version.tags.get('model', 'no ppm-zoo model')})"


def is_from_benchmark(version: ModelVersion, benchmark_key: BenchmarkKey) -> bool:
    """Return whether the version's data fingerprint, protocol and metric match `benchmark_key`."""
    tags = migrate_version_tags(version.tags, benchmark_key.metric)
    expected = (benchmark_key.fingerprint, benchmark_key.protocol, benchmark_key.metric)
    return (tags.get("data"), tags.get("protocol"), tags["metric"]) == expected


def find_run_version(store: Store, name: str, run_id: str) -> ModelVersion | None:
    """Return the version of the registered model `name` that `run_id` created, or `None` if it was
    deleted.
    """
    return next((version for version in search_versions(store, [run_id]) if version.name == name), None)


def search_versions(store: Store, run_ids: Iterable[str]) -> list[ModelVersion]:
    """Return the versions of these runs, under any registered name."""
    versions = []
    for batch in batched(run_ids, _MAX_RUN_IDS_PER_SEARCH, strict=False):
        query = f"run_id IN ({', '.join(map(repr, batch))})"
        versions += fetch_all_pages(partial(store.client.search_model_versions, query))
    return versions
