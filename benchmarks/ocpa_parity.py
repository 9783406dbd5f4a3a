"""Check that the `ocpa` encoding equals the ocpa library's output, and time both. Run it with `make ocpa`.

Usage: ocpa_parity.py OCPA_PYTHON LOG...
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness import api
from harness.logs.log import open_log
from harness.logs.sources import resolve_read_options
from zoo.data.events import Array, Events
from zoo.data.viewpoints.collaboration import group_by_collaboration
from zoo.data.viewpoints.object_states import rank_events
from zoo.features.block import FeatureBlock
from zoo.features.ocpa_objects import OcpaObjectFeatures
from zoo.features.participants import OcpaFeatures

# The reference moves tied events apart by microseconds.
_TOLERANCE_SECONDS = 1e-3
# Participants are excluded: all cases share them, so ocpa would merge all cases into one execution.
_COLLABORATION_TYPES = ["CollaborationCase", "OrchestrationCase", "Message"]
# The number of sequences of an object-centric log that ocpa processes.
_SAMPLE_SIZE = 300


class Comparison(NamedTuple):
    """Our feature matrix and ocpa's, and the seconds that each took."""

    actual: Array
    expected: Array
    seconds: float
    ocpa_seconds: float


def run_ocpa(ocpa_python: str, log_path: Path, object_types: list[str]) -> tuple[Array, float]:
    """Return ocpa's features for each event of the OCEL at `log_path`, and its extraction time in seconds."""
    script, output_path = Path(__file__).with_name("ocpa_features.py"), log_path.with_name("ocpa.csv")
    command = [ocpa_python, str(script), str(log_path), str(output_path), *object_types]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(process.stderr)
    return pd.read_csv(output_path).to_numpy(), float(process.stdout.split()[-1])


def compute_matrix(block: FeatureBlock, events: Events) -> Array:
    """Compute the features of `block`, shape (n_rows, n_features)."""
    return np.column_stack([feature.values for feature in block.compute_features(events)])


def compare_collaboration(ocpa_python: str, log_name: str, log_path: Path) -> Comparison:
    """Compute both matrices for a collaborative log, which is converted to an OCEL at `log_path`."""
    api.convert(log_name, log_path)
    expected, ocpa_seconds = run_ocpa(ocpa_python, log_path, _COLLABORATION_TYPES)
    case_events = open_log(log_path).events
    start_time = time.perf_counter()
    events = group_by_collaboration(case_events)
    actual = compute_matrix(OcpaFeatures(events.activity.names.tolist()), events)
    seconds = time.perf_counter() - start_time
    # The paper omits column 1, the count of the leading type.
    return Comparison(actual[np.argsort(events.source_row)], np.delete(expected, 1, 1), seconds, ocpa_seconds)


def compare_objects(ocpa_python: str, log_name: str, log_path: Path) -> Comparison:
    """Compute both matrices for the first `_SAMPLE_SIZE` sequences of an object-centric log."""
    log = open_log(log_name)
    events, objects = log.events.take(log.events.sequence < _SAMPLE_SIZE), log.events.all_objects
    assert objects is not None
    is_shared = np.isin(objects.roles["event"].codes, events.roles["event"].codes)
    objects = objects.take(objects.sequences_with(is_shared)).drop_unused_activities()
    ranks = np.unique(rank_events(objects), return_inverse=True)[1]
    write_objects(objects, ranks, log_path)
    expected, ocpa_seconds = run_ocpa(ocpa_python, log_path, log.schema.object_types)
    start_time = time.perf_counter()
    block = OcpaObjectFeatures(log.schema.object_types, objects.activity.names.tolist())
    actual = compute_matrix(block, replace(events, all_objects=objects))
    seconds = time.perf_counter() - start_time
    return Comparison(actual, expected[ranks[events.roles["event"].codes]], seconds, ocpa_seconds)


def write_objects(objects: Events, event_ranks: Array, log_path: Path) -> None:
    """Write the parts of OCEL 2.0 JSON that `ocpa_features.py` reads, with the events in order of rank."""
    ranks = event_ranks[objects.roles["event"].codes]
    times = np.datetime_as_string(objects.time.view("datetime64[us]"))
    object_ids, activities = objects.ids[objects.sequence], objects.activity.text()
    events: dict[int, dict[str, Any]] = {}
    for row in np.argsort(ranks, kind="stable"):
        event = events.setdefault(
            ranks[row], {"type": activities[row], "time": times[row], "relationships": []}
        )
        event["relationships"].append({"objectId": object_ids[row]})
    types = zip(objects.ids, objects.roles["type"][objects.first_rows].text(), strict=True)
    document = {
        "events": list(events.values()),
        "objects": [{"id": key, "type": name} for key, name in types],
    }
    log_path.write_text(json.dumps(document), encoding="utf-8")


def compare_features(ocpa_python: str, log_name: str, directory: Path) -> bool:
    """Print both timings for the log `log_name`, and return whether the feature matrices are equal."""
    compare = compare_objects if resolve_read_options(log_name, None).object_type else compare_collaboration
    actual, expected, seconds, ocpa_seconds = compare(ocpa_python, log_name, directory / "log.json")
    is_equal = actual.shape == expected.shape and bool(np.abs(actual - expected).max() < _TOLERANCE_SECONDS)
    print(
        f"{log_name}: {actual.shape[0]:,} events by {actual.shape[1]} features",
        f"{'equal' if is_equal else 'DIFFER'}; ocpa {ocpa_seconds:.2f} s,",
        f"ppm-zoo {seconds:.4f} s ({ocpa_seconds / seconds:,.0f}x)",
    )
    return is_equal


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        matches = [compare_features(sys.argv[1], log_name, Path(directory)) for log_name in sys.argv[2:]]
    sys.exit(not all(matches))
