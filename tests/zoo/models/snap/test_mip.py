"""Stories of conversations, and the paper's preset. MIP is simulated, and a third party's copy."""

from itertools import product

import numpy as np
import pytest

from harness.fitting.model_spec import ModelSpec
from harness.logs.log import open_log
from tests.support import get_data_file
from zoo.data.events import Categories
from zoo.features.interpretable import list_interpretable_features
from zoo.features.text import is_free_text
from zoo.models.snap.feature_selection import _encode_frequencies
from zoo.models.snap.model import PAPER_BACKBONE, Snap
from zoo.settings import get_defaults

WORDS = ["salary", "project", "feedback", "history", "budget"]
PHRASES = [" ".join(words) for words in product(WORDS, repeat=3)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (PHRASES, True),
        (PHRASES[:40], False),
        ([phrase.title() for phrase in PHRASES], False),
        ([f"resolved by {number}" for number in range(100)], False),
    ],
    ids=["utterances", "few-values", "names", "identifiers"],
)
def test_is_free_text_with_three_token_values(texts, expected):
    rows = np.arange(len(texts))
    assert is_free_text(Categories.of(rows, texts), rows) == expected


def test_list_interpretable_features_on_mip_finds_utterances():
    get_data_file("mip.csv.gz")
    events = open_log("mip").events
    features = list_interpretable_features(events, np.arange(len(events)))
    assert [field for field, feature in features.items() if feature.kind == "text"] == ["userutterance"]


def test_encode_frequencies_pools_values_of_one_case():
    codes, case_codes = np.array([1, 1, 1, 2, 2, 3]), np.array([0, 0, 7, 7, 7, 9])
    assert _encode_frequencies(codes, case_codes).tolist() == [3, 3, 3, 0, 0, 0]


@pytest.mark.parametrize(
    ("device", "row_count", "expected"), [("cpu", 10**6, 1), ("cuda", 100, 1), ("cuda", 10**6, 4)]
)
def test_compute_batch_scale_grows_only_on_gpu(device, row_count, expected):
    model = Snap()
    model.device = device
    assert model.compute_batch_scale(row_count) == expected


def test_from_text_with_oved_preset_keeps_batch_size_on_gpu():
    model = Snap(get_defaults(ModelSpec.from_text("snap:preset=oved").space))
    model.device = "cuda"
    batch_size = model.settings["batch_size"] * model.compute_batch_scale(10**6)
    assert (model.settings["backbone"], batch_size) == (PAPER_BACKBONE, 4)
