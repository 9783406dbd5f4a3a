"""Grids, ranges, presets and trial counts in a model's name."""

import pytest

from harness.benchmark.suites import read_suite
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.refit_policy import resolve_refit_policy
from harness.fitting.tuning.budgets import resolve_budget, strip_tuning_settings
from harness.fitting.tuning.presets import Presets
from zoo.errors import UserError
from zoo.settings import Choice, Fixed, Range


def parse_with_presets(directory, text, model="markov:preset=mine"):
    (directory / "presets.yaml").write_text(text)
    return ModelSpec.from_text(model, presets=Presets.from_file(directory / "presets.yaml"))


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("order=2..4", Range(4, 2, 4)),
        ("order=2..8:log", Range(6, 2, 8, log=True)),
        ("smoothing=0.5..64", Range(4.0, 0.5, 64.0, log=True)),
        ("smoothing=8..1e2:linear", Range(8.0, 8.0, 100.0)),
    ],
)
def test_from_text_parses_range(setting, expected):
    assert ModelSpec.from_text(f"markov:{setting}").space[setting.partition("=")[0]] == expected


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("order=4..2", "LOW below HIGH"),
        ("order=1.5..4", "a whole number"),
        ("order=2..", "a whole number"),
        ("order=2..4:exp", ":log, :linear"),
        ("trials=2|3", "takes one value"),
        ("refit=true|false", "takes one value"),
        ("ensemble=0", "above 0"),
    ],
)
def test_from_text_rejects_invalid_tuning_setting(setting, message):
    with pytest.raises(UserError, match=message):
        ModelSpec.from_text(f"markov:{setting}")


def test_has_lookahead_checks_every_grid_option():
    assert ModelSpec.from_text("lightgbm:encoding=scap|scap-whole-log").has_lookahead


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("markov", {}, 1),
        ("markov", {"time_budget": 5}, None),
        ("baseline", {"trials": 9}, 1),
        ("markov:order=1|2|3,smoothing=1|2", {}, 6),
        ("markov:order=1|2", {"trials": 0}, 2),
        ("markov:order=1|2", {"trials": 9}, 9),
        ("markov:order=1..99", {}, 50),
        ("markov:smoothing=1..9", {}, 20),
        ("markov:trials=4", {"trials": 9}, 4),
        ("markov:trials=0", {"time_budget": 5}, 1),
    ],
)
def test_resolve_budget_counts_trials(model, options, expected):
    assert resolve_budget(ModelSpec.from_text(model), RunOptions(**options))[1] == expected


def test_resolve_budget_without_trials_tunes_only_given_grid():
    space = resolve_budget(ModelSpec.from_text("markov:order=1|2"), RunOptions())[0].space
    assert [name for name, setting in space.items() if not isinstance(setting, Fixed)] == ["order"]


def test_from_text_reads_grid_and_range_from_user_preset(tmp_path):
    space = parse_with_presets(tmp_path, "mine: {markov: {order: [2, 3], smoothing: 1..2}}").space
    assert (space["order"], space["smoothing"]) == (Choice(2, (2, 3)), Range(2.0, 1.0, 2.0, log=True))


def test_user_file_digests_change_with_user_preset(tmp_path):
    first, second = (parse_with_presets(tmp_path, f"mine: {{markov: {{order: {n}}}}}") for n in (1, 2))
    assert first.user_file_digests != second.user_file_digests


def test_list_members_applies_name_to_ensemble_preset(tmp_path):
    text = "mine: {markov: [{weight: 3, settings: {order: 1, smoothing: 9}}, {weight: 1}]}"
    members = parse_with_presets(tmp_path, text, "markov:preset=mine,smoothing=2").list_members()
    actual = [(settings["order"], settings["smoothing"], weight) for settings, weight in members]
    assert actual == [(1, 2, 0.75), (6, 2, 0.25)]


def test_from_text_applies_harness_settings_of_ensemble_preset(tmp_path):
    member = "{weight: 1, settings: {examples: scored-lengths, refit: false}}"
    spec = parse_with_presets(tmp_path, f"mine: {{markov: [{member}, {member}]}}")
    assert (spec.space["examples"], resolve_refit_policy(spec, True)) == (Fixed("scored-lengths"), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mine: {markov: {order: [", "not valid YAML"),
        ("mine: {order: 2}", "at mine.order"),
        ("mine: {markov: [{weight: 0}]}", "at mine.markov"),
        ("mine: {markov: [{weight: 1, settings: {order: 1..3}}]}", "no grid and no range"),
        ("mine: {markov: [{weight: 1, settings: {refit: false}}, {weight: 1}]}", "same value of refit"),
        ("mime: {markov: {}}", "Did you mean 'mime'"),
    ],
)
def test_from_text_rejects_invalid_user_preset(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        parse_with_presets(tmp_path, text)


def test_read_suite_resolves_presets_relative_to_suite(tmp_path):
    (tmp_path / "suite.yaml").write_text("presets: mine.yaml\nbenchmarks: [{logs: [sepsis]}]")
    assert read_suite(tmp_path / "suite.yaml")[0].presets == str(tmp_path / "mine.yaml")


@pytest.mark.parametrize("options", [{"trial_jobs": 0}, {"trial_jobs": 2, "ray_address": "auto"}])
def test_run_options_rejects_invalid_trial_jobs(options):
    with pytest.raises(UserError, match="--trial-jobs"):
        RunOptions(**options)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("lstm:trials=20,ensemble=1", "lstm"),
        ("lstm:trials=0,width=8", "lstm:width=8"),
        ("lstm:width=8,trials=5 (imported)", "lstm:width=8 (imported)"),
    ],
)
def test_strip_tuning_settings_keeps_other_settings(model, expected):
    assert strip_tuning_settings(model) == expected
