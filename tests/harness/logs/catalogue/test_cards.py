"""Dataset cards, and the catalogue logs that they describe."""

import hashlib

import pytest
import yaml

from harness import api
from harness.logs.catalogue.cards import list_card_names, load_card
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from tests.support import open_public_log


@pytest.fixture
def card_path(tmp_path, monkeypatch):
    """Write a card with an exclusion pattern. Its file is in `PPM_ZOO_DATA`, so nothing is downloaded."""
    log_path = tmp_path / "log.csv"
    build_trace_table(["ABC"] * 4).assign(amount=1.5, cost_0=1, cost_12=2).to_csv(log_path, index=False)
    checksum = "sha256:" + hashlib.sha256(log_path.read_bytes()).hexdigest()
    source = {"file": "log.csv", "url": "https://example.invalid/log.csv", "checksum": checksum}
    (tmp_path / "card.yaml").write_text(yaml.safe_dump({"source": source, "excluded": {"*_[0-9]*": "leaky"}}))
    monkeypatch.setenv("PPM_ZOO_DATA", str(tmp_path))
    return tmp_path / "card.yaml"


def test_inspect_excludes_columns_matching_card_pattern(card_path):
    assert api.inspect(card_path)["excluded"] == {"cost_0": "leaky", "cost_12": "leaky"}


def test_inspect_does_not_cache_ignore_option(card_path):
    assert api.inspect(card_path, Reading(ignore="amount"))["attributes"] == {}
    assert api.inspect(card_path)["attributes"] == {"amount": "number"}


@pytest.mark.parametrize("name", list_card_names())
def test_load_card_has_attribution_unless_simulated(name):
    card = load_card(name)
    assert "simulated" in card.description if card.simulation else card.credit and card.licence


@pytest.mark.parametrize(
    ("name", "expected_counts", "leaky_columns"),
    [
        ("helpdesk", (4580, 21348, 14), {"case:variant", "case:variant-index"}),
        ("bpic12", (13087, 262200, 36), set()),
        ("bpic13-closed", (1487, 6660, 7), {"case:variant", "case:variant-index"}),
        ("bpic13-incidents", (7554, 65533, 13), set()),
        ("env-permit", (1434, 8577, 27), {"case:enddate"}),
        ("sepsis", (1050, 15214, 16), set()),
        ("nasa", (2566, 73638, 94), {"case:swevent:type", "apprun:nanotime"}),
        ("bpic17-w", (30276, 240854, 8), {"variant", "variant_index"}),
    ],
)
def test_open_log_catalogue_log_matches_card(name, expected_counts, leaky_columns):
    events = open_public_log(name).events
    assert (len(events.ids), len(events), len(events.activity.names)) == expected_counts
    assert not leaky_columns & set(events.attributes)
