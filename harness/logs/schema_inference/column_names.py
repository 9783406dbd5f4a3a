"""Detection of column roles, such as case, activity, timestamp and resource, from conventional names."""

from collections.abc import Sequence

from harness.logs.read_options import Reading
from zoo.data.parsing import column_names
from zoo.errors import UserError, format_list

# For each role, groups of space-separated names in descending priority. Matching ignores letter case, spaces
# and punctuation. Two matches in the same group are ambiguous.
_NAME_GROUPS_BY_ROLE = {
    "case": [
        "caseconceptname oceloid",
        "caseid casekey caseidentifier casenumber caseno casenr traceid processinstanceid",
        "procinstid processinstancekey",
        "case trace instanceid processinstance",
        "ticketid incidentid orderid sessionid issuekey",
    ],
    "activity": [
        "conceptname ocelactivity",
        "activity activityname activityen",
        "actname flownodename",
        "event eventname task taskname action activityid step",
        "actid flownodeid",
    ],
    "timestamp": [
        "timetimestamp oceltimestamp",
        "completetimestamp completetime completedate completiontime endtimestamp endtime",
        "timestamp eventtime eventtimestamp datetime",
        "enddate end complete",
        "time date eventdate",
        "starttimestamp starttime startdate start",
    ],
    "resource": [
        "orgresource",
        "resource resourceid resourcename",
        "user username performer originator employee",
    ],
    "lifecycle": ["lifecycletransition", "lifecycle transition"],
    "participant": ["collabparticipant", "participant"],
    "element": ["collabelemtype", "elemtype"],
    "sender": ["collabfromparticipant", "fromparticipant"],
    "receiver": ["collabtoparticipant", "toparticipant"],
    "synthesized": ["collabsynthesized"],
    "event": ["oceleid"],
    "type": ["oceltype"],
    "start": ["starttimestamp starttime startedat begintime", "startdate start started begin begindate"],
    "order": [
        "sorting sortorder sortkey sortindex sort",
        "sequence sequencenumber sequenceno sequencecounter seq seqno seqnr eventorder eventindex ordinal",
    ],
}
REQUIRED_ROLES = ("case", "activity", "timestamp")
_COLLABORATION_ROLES = ("participant", "element", "sender", "receiver", "synthesized")
OPTIONAL_ROLES = ("resource", "lifecycle", *_COLLABORATION_ROLES, "event", "type")


def resolve_column_names(names: Sequence[str], columns: Sequence[str]) -> set[str]:
    """Return the `columns` that `names` refer to, including numbered duplicates such as `Labels (2)`."""
    matches = {column_names.resolve_column_name(name, columns) for name in names}
    return {column for column in columns if matches & {column, column_names.strip_duplicate_suffix(column)}}


def find_columns_by_name(role: str, columns: Sequence[str]) -> list[str]:
    """Return the `columns` that match the highest-priority group of conventional names for `role`."""
    base_names = map(column_names.strip_duplicate_suffix, columns)
    names = dict(zip(columns, map(column_names.normalize_column_name, base_names), strict=True))
    for group in _NAME_GROUPS_BY_ROLE[role]:
        if matches := [column for column in columns if names[column] in group.split()]:
            return matches
    return []


def match_required_columns(columns: Sequence[str], options: Reading) -> list[list[str]]:
    """For each required role, return the `columns` that match its option, or else a conventional name."""
    return [
        [column for column in columns if column_names.is_same_column_name(column, requested)]
        if (requested := getattr(options, role))
        else find_columns_by_name(role, columns)
        for role in REQUIRED_ROLES
    ]


def find_optional_column(role: str, requested: str | None, columns: Sequence[str]) -> str | None:
    """Return the column `requested`, or else the one with a conventional name. `none` disables the role."""
    if requested:
        return None if requested == "none" else column_names.resolve_column_name(requested, columns)
    matches = find_columns_by_name(role, columns)
    if len(set(map(column_names.strip_duplicate_suffix, matches))) > 1:
        raise UserError(f"The {role} column could be {format_list(map(repr, matches))}. Set --{role}.")
    return matches[0] if matches else None
