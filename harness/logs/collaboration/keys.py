"""Column names of a collaborative log, and the object types and attribute names of its OCEL."""

SOURCE_KEYS = {
    "case": "case:concept:name",
    "activity": "concept:name",
    "timestamp": "time:timestamp",
    "participant": "collab:participant",
    "element": "collab:elemType",
    "sender": "collab:fromParticipant",
    "receiver": "collab:toParticipant",
}
#: The OCEL event attribute for each role.
EVENT_ATTRIBUTES = {
    "participant": "participant",
    "element": "elemType",
    "sender": "fromParticipant",
    "receiver": "toParticipant",
}
COLLABORATION_TYPE, ORCHESTRATION_TYPE, MESSAGE_TYPE = "CollaborationCase", "OrchestrationCase", "Message"
#: The qualifier from a message to each of its endpoints.
ENDPOINT_QUALIFIERS = {"sender": "from", "receiver": "to"}
