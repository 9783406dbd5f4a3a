"""Consistency checks P1.1 to P1.7 between a collaborative log and its OCEL.

Each check derives the expected rows from the log's case ids and names, reads the actual rows from the OCEL's
relations, and yields a message for each difference. None depends on the format of the object ids.
"""

from collections import Counter
from collections.abc import Callable, Iterator

import pandas as pd

from harness.logs.collaboration import keys
from harness.logs.collaboration.mapping import MESSAGE_QUALIFIERS, get_participant_types
from harness.logs.collaboration.source import CollaborativeLog
from harness.logs.readers.ocel.structure import Ocel
from zoo.data.viewpoints.collaboration import RECEIVE_ELEMENT, SEND_ELEMENT, TASK_ELEMENT

Violations = Iterator[str]
_ELEMENT_TYPES = (TASK_ELEMENT, SEND_ELEMENT, RECEIVE_ELEMENT)


def _compare_rows(description: str, expected: pd.DataFrame, actual: pd.DataFrame) -> Violations:
    """Compare two tables as multisets of rows, and yield one missing and one unexpected row, if any."""
    required, present = (
        Counter(zip(*(column.astype("str").fillna("").tolist() for _, column in rows.items()), strict=True))
        for rows in (expected, actual)
    )
    for violation, rows in (("lacks", required - present), ("has unexpected", present - required)):
        if rows:
            yield f"the OCEL {violation} {description}, such as {next(iter(rows))}"


def _check_empty(description: str, ids: pd.Series) -> Violations:
    if len(ids):
        yield f"{description}: {ids.iloc[0]!r}" + (f" and {len(ids) - 1} more" if len(ids) > 1 else "")


def _resolve_objects(ocel: Ocel, links: pd.DataFrame, *attributes: str) -> pd.DataFrame:
    """Replace the object ids in the second column of `links` by each object's type and `attributes`."""
    owner_ids, object_ids = (links[column] for column in links.columns)
    types = ocel.objects.drop_duplicates("object").set_index("object")["type"]
    values = {name: object_ids.map(ocel.get_initial_values(name)) for name in attributes}
    return pd.DataFrame({"owner": owner_ids, "type": object_ids.map(types), **values})


def _follow_links(ocel: Ocel, links: pd.DataFrame, qualifier: str) -> pd.DataFrame:
    """Join the event-to-object `links` with the object-to-object links of `qualifier`."""
    joined = links.merge(ocel.get_object_links(qualifier), left_on="object", right_on="source")
    return joined[["event", "target"]]


def _get_expected_cases(events: pd.DataFrame) -> pd.DataFrame:
    return events.assign(type=keys.COLLABORATION_TYPE)[["event", "type", "case"]]


def _get_expected_participants(source: CollaborativeLog, events: pd.DataFrame, role: str) -> pd.DataFrame:
    types = events[role].map(get_participant_types(source))
    return events.assign(type=types)[["event", "type", role]].dropna()


def check_events(source: CollaborativeLog, ocel: Ocel) -> Violations:
    """Check that each event is valid, and that its activity, timestamp and attributes are preserved."""
    events = source.events
    yield from _check_empty("events without a participant", events["event"][events["participant"].isna()])
    invalid_ids = events["event"][~events["element"].isin(_ELEMENT_TYPES)]
    yield from _check_empty(f"events whose element type is not in {_ELEMENT_TYPES}", invalid_ids)
    yield from _compare_rows("events", events[["event", "activity", "time"]], ocel.events)
    yield from _compare_rows("event attributes", source.get_attribute_values(), ocel.event_values)


def check_cases(source: CollaborativeLog, ocel: Ocel) -> Violations:
    """Check that each case has one collaboration object, to which all its events link."""
    actual = _resolve_objects(ocel, ocel.get_event_links("in_collaboration"), "caseId")
    yield from _compare_rows("links to cases", _get_expected_cases(source.events), actual)
    cases = ocel.objects.loc[ocel.objects["type"] == keys.COLLABORATION_TYPE, ["type", "object"]]
    actual = _resolve_objects(ocel, cases, "caseId")[["caseId"]]
    yield from _compare_rows("cases", source.events[["case"]].drop_duplicates(), actual)


def check_event_order(source: CollaborativeLog, ocel: Ocel) -> Violations:
    """Check that sorting by event id reproduces the order of the events in each case."""
    links = _resolve_objects(ocel, ocel.get_event_links("in_collaboration"), "caseId")
    actual = ocel.events.merge(links, left_on="event", right_on="owner").sort_values("event")
    ranked = (
        rows.assign(rank=rows.groupby("case").cumcount())[["case", "rank", "activity", "time"]]
        for rows in (source.events, actual.rename(columns={"caseId": "case"}))
    )
    yield from _compare_rows("events in the order of their ids", *ranked)


def check_messages(source: CollaborativeLog, ocel: Ocel) -> Violations:
    """Check that each message event has one message object with the right direction, endpoints and case."""
    messages, endpoints = source.messages, keys.ENDPOINT_QUALIFIERS
    links = ocel.event_links[ocel.event_links["qualifier"].isin(MESSAGE_QUALIFIERS.values())]
    expected = messages[["event"]].assign(qualifier=messages["element"].map(MESSAGE_QUALIFIERS))
    yield from _compare_rows("message links", expected, links[["event", "qualifier"]])
    objects = ocel.objects.loc[ocel.objects["type"] == keys.MESSAGE_TYPE, ["object"]]
    yield from _compare_rows("one event for each message", objects, links[["object"]])

    links = links[["event", "object"]]
    expected = messages.assign(type=keys.MESSAGE_TYPE)[["event", "type", *endpoints]]
    yield from _compare_rows("message attributes", expected, _resolve_objects(ocel, links, *endpoints))
    for role, qualifier in endpoints.items():
        expected, attribute = _get_expected_participants(source, messages, role), keys.EVENT_ATTRIBUTES[role]
        actual = _resolve_objects(ocel, _follow_links(ocel, links, qualifier), "name")
        yield from _compare_rows(f"{qualifier!r} links", expected, actual)
        actual = ocel.event_values.loc[ocel.event_values["name"] == attribute, ["event", "value"]]
        yield from _compare_rows(f"{attribute} values", messages[["event", role]].dropna(), actual)
    local_endpoint = messages["sender"].where(messages["element"] == SEND_ELEMENT, messages["receiver"])
    invalid_ids = messages["event"][local_endpoint != messages["participant"]]
    yield from _check_empty("messages whose sender or receiver differs from the participant", invalid_ids)
    actual = _resolve_objects(ocel, _follow_links(ocel, links, "exchanged_in"), "caseId")
    yield from _compare_rows("'exchanged_in' links", _get_expected_cases(messages), actual)


def check_orchestrations(source: CollaborativeLog, ocel: Ocel) -> Violations:
    """Check that each event links to the orchestration object of its case and participant."""
    events, links = source.events, ocel.get_event_links("in_orchestration")
    expected = events.assign(type=keys.ORCHESTRATION_TYPE)[["event", "type", "case", "participant"]]
    actual = _resolve_objects(ocel, links, "caseId", "participant")
    yield from _compare_rows("links to orchestrations", expected, actual)
    actual = _resolve_objects(ocel, _follow_links(ocel, links, "part_of"), "caseId")
    yield from _compare_rows("'part_of' links", _get_expected_cases(events), actual)
    expected = _get_expected_participants(source, events, "participant")
    actual = _resolve_objects(ocel, _follow_links(ocel, links, "for_participant"), "name")
    yield from _compare_rows("'for_participant' links", expected, actual)


def check_referential_integrity(source: CollaborativeLog, ocel: Ocel) -> Violations:
    """Check that every object is in a relation, and that every relation refers to existing ids."""
    objects, events = ocel.objects["object"], ocel.event_links["event"]
    linked = pd.concat([ocel.event_links["object"], ocel.object_links["source"], ocel.object_links["target"]])
    yield from _check_empty("objects in no relation", objects[~objects.isin(linked)])
    yield from _check_empty("relations to missing objects", linked[~linked.isin(objects)])
    yield from _check_empty("relations to missing events", events[~events.isin(ocel.events["event"])])


def check_participant_links(source: CollaborativeLog, ocel: Ocel) -> Violations:
    """Check that each event has one participant link, which agrees with that of its orchestration."""
    links = ocel.get_event_links("in_participant")
    yield from _compare_rows("one 'in_participant' link per event", ocel.events[["event"]], links[["event"]])
    expected = _follow_links(ocel, ocel.get_event_links("in_orchestration"), "for_participant")
    yield from _compare_rows("'in_participant' links", expected, links)


def check_object_references(source: CollaborativeLog, ocel: Ocel) -> Violations:
    """Check that at least one event links to each object, since pm4py drops the others."""
    objects = ocel.objects["object"]
    yield from _check_empty("objects without an event", objects[~objects.isin(ocel.event_links["object"])])


CHECKS: dict[str, Callable[[CollaborativeLog, Ocel], Violations]] = {
    "P1.1": check_events,
    "P1.2": check_cases,
    "P1.2b": check_event_order,
    "P1.3": check_messages,
    "P1.4": check_orchestrations,
    "P1.5": check_referential_integrity,
    "P1.6": check_participant_links,
    "P1.7": check_object_references,
}


def find_failed_checks(source: CollaborativeLog, ocel: Ocel) -> dict[str, str]:
    """Run all `CHECKS`, and map the name of each failed check to its first violation."""
    return {name: error for name, check in CHECKS.items() if (error := next(check(source, ocel), None))}
