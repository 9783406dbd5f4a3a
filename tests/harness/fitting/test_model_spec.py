"""Parsing of model arguments, and the model's part of a fit's cache key."""

import pytest

from harness.fitting.model_spec import ModelSpec
from zoo import registry
from zoo.errors import UserError
from zoo.model import Kind
from zoo.settings import Choice, Fixed

PLUGIN_WITH_PATH_SETTING = """
from zoo.models.markov import Markov
from zoo.settings import Fixed

class Plugin(Markov):
    space = {**Markov.space, "weights": Fixed("")}
"""


def test_from_text_fixes_or_restricts_settings():
    space = ModelSpec.from_text("lightgbm:leaves=8,learning-rate=0.05|0.1").space
    assert (space["leaves"], space["learning_rate"]) == (Fixed(8), Choice(0.05, (0.05, 0.1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lightgbn", "Did you mean 'lightgbm'"),
        ("lightgbm:leafs=3", "Did you mean 'leaves'"),
        ("lightgbm:leaves=2.5", "a whole number"),
        ("lightgbm:l2=nan", "a number above 0"),
        ("camargo-lstm:window=0", "a whole number above 0"),
        ("lightgbm:encoding=nope", "Choose from: default"),
        ("lightgbm:leaves", "key=value"),
    ],
)
def test_from_text_rejects_invalid_setting(text, message):
    with pytest.raises(UserError, match=message):
        ModelSpec.from_text(text)


def test_select_variant_applies_variant_only_setting():
    spec = ModelSpec.from_text("lightgbm:linear_up_to=2").select_variant(Kind.NUMBER)
    assert spec.default_model.settings["linear_up_to"] == 2


def test_cache_key_parts_ignore_directory_named_like_enumerated_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = ModelSpec.from_text("lightgbm:encoding=rich").cache_key_parts
    for name in ("rich", "all"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").write_text("Not a setting.")
    assert ModelSpec.from_text("lightgbm:encoding=rich").cache_key_parts == expected


def test_cache_key_parts_change_with_directory_in_plugin_setting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights_zoo.py").write_text(PLUGIN_WITH_PATH_SETTING)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(registry.BUILT_IN, "plugin", ("weights_zoo:Plugin", ""))
    (tmp_path / "checkpoint").mkdir()
    cache_keys = []
    for content in ("1", "2"):
        (tmp_path / "checkpoint/weights.bin").write_text(content)
        cache_keys.append(ModelSpec.from_text("plugin:weights=checkpoint").cache_key_parts)
    assert cache_keys[0] != cache_keys[1]
