"""Compute reference features for an OCEL with ocpa. Runs in ocpa's environment (`make ocpa`).

Usage: ocpa_features.py LOG.json OUT.csv LEADING_TYPE OTHER_TYPE...
Prints the feature extraction time in seconds, excluding parsing.
"""

import importlib.util
import json
import pkgutil
import sys
import time
from pathlib import Path

import pandas as pd


def read_events(path: Path, object_types: list[str]) -> pd.DataFrame:
    """Read an OCEL 2.0 JSON file into ocpa's event table, with one list column per object type."""
    log = json.loads(path.read_text(encoding="utf-8"))
    type_by_id = {entry["id"]: entry["type"] for entry in log["objects"]}
    rows = []
    for index, event in enumerate(log["events"]):
        object_ids = [link["objectId"] for link in event["relationships"]]
        row = {"event_id": index, "event_activity": event["type"], "event_timestamp": event["time"]}
        for object_type in object_types:
            row[object_type] = [key for key in object_ids if type_by_id[key] == object_type]
        rows.append(row)
    events = pd.DataFrame(rows)
    # ocpa orders by time alone, so tied events are moved a microsecond apart, as in the paper.
    timestamps = pd.to_datetime(events["event_timestamp"]).dt.tz_localize(None)
    microseconds = timestamps.to_numpy("datetime64[us]").astype("int64")
    case_ids = events[object_types[0]].str[0].fillna("")
    position = events.groupby(case_ids).cumcount()
    strictly_increasing = (microseconds - position).groupby(case_ids).cummax() + position
    events["event_timestamp"] = pd.to_datetime(strictly_increasing, unit="us")
    return events.assign(event_start_timestamp=events["event_timestamp"])


def main(log_path: Path, output_path: Path, object_types: list[str]) -> None:
    # The pm4py that ocpa pins calls this as it is imported, and Python 3.14 no longer has it.
    vars(pkgutil)["find_loader"] = importlib.util.find_spec
    from ocpa.algo.predictive_monitoring import factory
    from ocpa.objects.log.ocel import OCEL
    from ocpa.objects.log.variants.graph import EventGraph
    from ocpa.objects.log.variants.table import Table
    from ocpa.objects.log.variants.util.table import eog_from_log

    events = read_events(log_path, object_types)
    activities = sorted(events["event_activity"].unique())
    feature_specs = [
        (factory.EVENT_ELAPSED_TIME, ()),
        *((factory.EVENT_PREVIOUS_TYPE_COUNT, (object_type,)) for object_type in object_types),
        *((factory.EVENT_PRECEDING_ACTIVITIES, (activity,)) for activity in activities),
    ]
    parameters: dict[str, object] = {"obj_names": object_types, "leading_type": object_types[0]}
    parameters["execution_extraction"] = "leading_type"
    start_time = time.perf_counter()
    table = Table(events, parameters=parameters)
    ocel = OCEL(log=table, obj=None, graph=EventGraph(eog_from_log(table)), parameters=parameters)
    storage = factory.apply(ocel, feature_specs, workers=1)
    seconds = time.perf_counter() - start_time
    nodes = (node for graph in storage.feature_graphs for node in graph.nodes)
    rows = {node.event_id: [node.attributes[feature] for feature in feature_specs] for node in nodes}
    pd.DataFrame.from_dict(rows, orient="index").sort_index().to_csv(output_path, index=False)
    print(seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
