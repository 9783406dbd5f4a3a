"""The contract checks pass for every registered model, and fail for models that violate the contract."""

import gzip
import io
import pickle
from functools import cache

import joblib
import numpy as np
import pytest

from harness import api
from harness.benchmark import contract_checks
from harness.common.pickles import contains_pickle
from harness.fitting.model_spec import ModelSpec
from tests.backbones import build_tiny_backbone
from zoo import registry


@cache
def build_model_under_test(name, kind, epochs):
    overrides = {"epochs": epochs, "hops": 2, "trees": 25, "rounds": 1000 if epochs > 3 else 20}
    if name == "snap":
        overrides["backbone"] = build_tiny_backbone()
    search_space = registry.import_model_class(name).space
    params = ",".join(f"{key}={value}" for key, value in overrides.items() if key in search_space)
    spec = ModelSpec.from_text(f"{name}:{params}".rstrip(":"))
    return contract_checks.ModelUnderTest(spec.select_variant(kind), kind)


@pytest.mark.parametrize("check", contract_checks.CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("kind", contract_checks.TASK_AND_PROTOCOL_BY_KIND)
@pytest.mark.parametrize("name", registry.list_registered_models())
def test_contract_check_passes_for_registered_model(name, kind, check):
    if kind not in registry.import_model_class(name).variant(kind).kinds:
        pytest.skip(f"{name} does not support the target kind {kind}")
    epochs = 8 if check is contract_checks.check_learns_deterministic_log else 3
    check(build_model_under_test(name, kind, epochs))


@pytest.mark.parametrize(
    ("class_name", "violated_check"),
    [
        ("LookaheadModel", "is causal"),
        ("UnseededModel", "repeats itself under a seed"),
        ("PicklingModel", "survives save and load without pickles"),
        ("CorruptLoadModel", "survives save and load without pickles"),
        ("ConstantModel", "learns a learnable log"),
        ("ConstantModel", "gives reasons"),
        ("UnlistedAttributeModel", "reads only the attributes that it lists"),
        ("ClosedVocabularyModel", "accepts unseen activities and missing attributes"),
    ],
)
def test_check_reports_violated_contract(class_name, violated_check, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "faulty", (f"tests.faulty_models:{class_name}", ""))
    statuses = api.check("faulty").query("kind == 'class'").set_index("check")["status"]
    assert (statuses[violated_check], statuses["defaults lie in its search space"]) == ("failed", "passed")


def capture_bytes(write_to_stream):
    stream = io.BytesIO()
    write_to_stream(stream)
    return stream.getvalue()


def test_contains_pickle_detects_all_protocols_and_containers():
    content, object_array = {"weights": np.ones(300)}, np.array([{}], dtype=object)
    payloads = [pickle.dumps(content, protocol) for protocol in range(6)]
    payloads += [
        gzip.compress(payloads[-1]),
        capture_bytes(lambda stream: joblib.dump(content, stream)),
        capture_bytes(lambda stream: joblib.dump(content, stream, compress=3)),
        capture_bytes(lambda stream: np.savez(stream, object_array)),
    ]
    assert all(map(contains_pickle, payloads))


def test_contains_pickle_is_false_for_other_formats():
    numeric_npz = capture_bytes(lambda stream: np.savez(stream, np.ones(3)))
    assert not any(
        map(contains_pickle, [b"", b".", b"0.5", b'{"a": 1}', b"\x80\x02" + bytes(6), numeric_npz])
    )
