"""Converts a collaborative log to an OCEL by mapping rules M1 to M8, and back along the relations."""

from dataclasses import replace

import pandas as pd

from harness.logs.collaboration import keys
from harness.logs.collaboration.source import CollaborativeLog
from harness.logs.readers.ocel.structure import UNIX_EPOCH, Ocel
from harness.logs.readers.ocel.write import make_unique_identifiers
from zoo.data.viewpoints.collaboration import RECEIVE_ELEMENT, SEND_ELEMENT, TASK_ELEMENT

MESSAGE_QUALIFIERS = {SEND_ELEMENT: "send", RECEIVE_ELEMENT: "receive"}


def _escape_colons(names: pd.Series) -> pd.Series:
    return names.str.replace("\\", "\\\\", regex=False).str.replace(":", "\\:", regex=False)


def _concat_rows(*blocks: tuple[object, ...]) -> pd.DataFrame:
    """Concatenate `blocks` of Series and scalars, dropping incomplete and duplicate rows."""
    return pd.concat([pd.DataFrame(dict(enumerate(block))) for block in blocks]).dropna().drop_duplicates()


def get_participant_types(source: CollaborativeLog) -> dict[str, str]:
    """Map each participant's name to a unique OCEL object type."""
    names = source.events[["participant", "sender", "receiver"]].stack().dropna()
    reserved_types = (keys.COLLABORATION_TYPE, keys.ORCHESTRATION_TYPE, keys.MESSAGE_TYPE)
    return make_unique_identifiers(names.unique(), reserved_types, "P")


def to_ocel(source: CollaborativeLog) -> Ocel:
    """Build an OCEL with collaboration, orchestration, participant and message objects."""
    events, messages, endpoints = source.events, source.messages, keys.ENDPOINT_QUALIFIERS
    event, case, participant = events["event"], events["case"], events["participant"]
    collaboration, message = "cc::" + case, "msg::" + messages["event"]
    orchestration = "oc::" + _escape_colons(case) + "::" + _escape_colons(participant)
    types = pd.Series(get_participant_types(source), dtype="str")
    names = types.index.to_series().astype("str")
    return Ocel.from_rows(
        events=events[["event", "activity", "time"]],
        event_values=source.get_attribute_values(),
        objects=_concat_rows(
            (collaboration, keys.COLLABORATION_TYPE),
            ("part::" + names, types),
            (orchestration, keys.ORCHESTRATION_TYPE),
            (message, keys.MESSAGE_TYPE),
        ),
        object_values=_concat_rows(
            (collaboration, "caseId", case, UNIX_EPOCH),
            ("part::" + names, "name", names, UNIX_EPOCH),
            (orchestration, "caseId", case, UNIX_EPOCH),
            (orchestration, "participant", participant, UNIX_EPOCH),
            *((message, role, messages[role], UNIX_EPOCH) for role in endpoints),
        ),
        event_links=_concat_rows(
            (event, collaboration, "in_collaboration"),
            (event, orchestration, "in_orchestration"),
            (event, "part::" + participant, "in_participant"),
            (messages["event"], message, messages["element"].map(MESSAGE_QUALIFIERS)),
        ),
        object_links=_concat_rows(
            (orchestration, collaboration, "part_of"),
            (orchestration, "part::" + participant, "for_participant"),
            *((message, "part::" + messages[role], qualifier) for role, qualifier in endpoints.items()),
            (message, "cc::" + messages["case"], "exchanged_in"),
        ),
    )


def link_unreferenced_participants(ocel: Ocel) -> Ocel:
    """Link each participant without events to its first message event, since pm4py drops such objects."""
    links = ocel.event_links[ocel.event_links["qualifier"].isin(MESSAGE_QUALIFIERS.values())]
    links = links[["event", "object"]].merge(ocel.object_links, left_on="object", right_on="source")
    is_endpoint = links["qualifier"].isin(keys.ENDPOINT_QUALIFIERS.values())
    links = links[is_endpoint & ~links["target"].isin(ocel.event_links["object"])].drop_duplicates("target")
    links = links[["event", "target", "qualifier"]].rename(columns={"target": "object"})
    return replace(ocel, event_links=pd.concat([ocel.event_links, links], ignore_index=True))


def is_collaborative(ocel: Ocel) -> bool:
    """Return whether `ocel` has the collaboration and participant links that `to_ocel` creates."""
    return not any(ocel.get_event_links(name).empty for name in ("in_collaboration", "in_participant"))


def to_collaborative_table(ocel: Ocel) -> pd.DataFrame:
    """Invert `to_ocel`, returning one row per event with the columns `SOURCE_KEYS` and other attributes.

    Case, participant, direction and endpoints are read from the relations, not from event attributes.
    """
    events = ocel.events.set_index("event")

    def get_linked_objects(*qualifiers: str) -> pd.Series:
        links = pd.concat(map(ocel.get_event_links, qualifiers))
        return links.drop_duplicates("event").set_index("event")["object"].reindex(events.index)

    names, messages = ocel.get_initial_values("name"), get_linked_objects(*MESSAGE_QUALIFIERS.values())
    roles = {
        "case": get_linked_objects("in_collaboration").map(ocel.get_initial_values("caseId")),
        "activity": events["activity"],
        "timestamp": events["time"],
        "participant": get_linked_objects("in_participant").map(names),
        "element": pd.Series(TASK_ELEMENT, events.index),
    }
    for element_type, qualifier in MESSAGE_QUALIFIERS.items():
        roles["element"][get_linked_objects(qualifier).notna()] = element_type
    for role, qualifier in keys.ENDPOINT_QUALIFIERS.items():
        endpoints = ocel.get_object_links(qualifier).drop_duplicates("source").set_index("source")["target"]
        roles[role] = messages.map(endpoints).map(names)
    reserved_names = [*keys.EVENT_ATTRIBUTES.values(), *keys.SOURCE_KEYS.values()]
    attributes = ocel.pivot_event_attributes().drop(columns=reserved_names, errors="ignore")
    table = pd.DataFrame(roles).rename(columns=keys.SOURCE_KEYS).join(attributes)
    sort_keys = pd.DataFrame({"case": roles["case"].factorize()[0], "id": events.index})
    return table.iloc[sort_keys.sort_values(["case", "id"]).index].reset_index(drop=True)
