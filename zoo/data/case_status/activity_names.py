"""Status and activity names with a conventional meaning in ticket systems, in several languages.

The patterns apply to names in lower case, without accents, and with spaces for punctuation.
"""

import re
from collections.abc import Iterable

import numpy as np

from zoo.data.events import Array, Events
from zoo.data.parsing.column_names import fold_text

_SUBJECT = r"(?:\d+ ?)?(?:(?:ticket|issue|case|incident|request|bug|status) )?"
_CLOSED = (
    r"done|closed(?: .*)?|close|merged|(?:ab)?geschlossen|erledigt|fertig|clos|cloturee?|fermee?|terminee?"
    r"|cerrad[oa]|fechad[oa]|encerrad[oa]|concluid[oa]|chius[oa]|gesloten|zamkniet[ey]|закрыта?|готово"
    r"|已关闭|完了"
)
_CANCELLED = r"cancell?ed|storniert|abgebrochen|annulee?|cancelad[oa]|annullat[oa]|geannuleerd"
_WITHDRAWN = r"removed|deleted|withdrawn|abandoned"
_REJECTED = r"rejected|declined|duplicate|won ?t (?:do|fix)|abgelehnt|rejetee?|rechazad[oa]"
_RESOLVED = (
    r"(?:re)?solved|completed?|finished|fixed|gelost|resolue?|resuelt[oa]|resolvid[oa]|solucionad[oa]"
    r"|risolt[oa]|opgelost"
)
_WORKING = (
    r"new|open|active|to ?do|backlog|(?:work )?in (?:progress|review|bearbeitung|arbeit)|on hold"
    r"|(?:a?waiting|pending|wartet|en attente|en cours)(?: .*)?|neu|offen|nouveau|ouverte?|nuevo"
    r"|abi?ert[oa]|en curso"
)
_END = f"{_CLOSED}|{_CANCELLED}|{_WITHDRAWN}|{_REJECTED}"

#: Statuses after which no work is expected, even among activities that are not statuses.
FINAL_STATUS = re.compile(rf"^{_SUBJECT}(?:{_CLOSED}|{_CANCELLED})$")
#: The values of a status column that end a case. In an event log, `Rejected` may be a step.
END_STATUS = re.compile(rf"^{_SUBJECT}(?:{_END})$")
#: Those with any suffix. Only a closing date distinguishes `Cancelled by user` from `Duplicate check`.
END_STATUS_PREFIX = re.compile(rf"^{_SUBJECT}(?:{_END})\b")
#: The end statuses of a case that never reaches the regular end.
CANCELLED_STATUS = re.compile(rf"^{_SUBJECT}(?:{_CANCELLED}|{_WITHDRAWN})$")
#: Statuses that end a case in some workflows, and precede a verification in others.
RESOLVED_STATUS = re.compile(rf"^{_SUBJECT}(?:{_RESOLVED})(?: (?:{_RESOLVED}|{_END}))?$")
#: Statuses with which a case starts.
INITIAL_STATUS = re.compile(rf"^{_SUBJECT}(?:new|created|opened|neu|nouveau|nuevo|novo|nuovo|nieuw)$")
#: Activities that end a case in some processes, and precede its end in others.
POSSIBLE_END = re.compile(
    r"solved|complete|finish|fixed|verified|reject|declin|refus|withdr|cancel|clos|duplicate|removed|won t"
    r"|gelost|abgelehnt|resolu|rejet|resuelt|rechaz|resolvid|solucionad|risolt|opgelost|afgewezen|решен"
)
#: Activities that state that a case is open again.
REOPENING = re.compile(r"\bre ?open|wieder ?(?:er|ge)offnet|re?ouvert|reabi?ert|riapert|heropend|переоткрыт")
#: Statuses of a case that is not finished.
WORKING_STATUS = re.compile(rf"^{_SUBJECT}(?:{_WORKING})$")
#: The values of a status column for an open case. In an event log, `assigned` may follow the end.
OPEN_STATUS = re.compile(rf"^{_SUBJECT}(?:{_WORKING}|opened|assigned)\b|{REOPENING.pattern}")
#: Events that do not change the status.
ANNOTATION = re.compile(
    r"[ck]omm?ent(?:s|ed|ar|aire|ario|o)?\b|survey|satisfaction|csat|attachment|subscribed|label+ed"
    r"|\b(?:rated|rating|notes?|notiz|referenced|mentioned)\b|umfrage|enquete|encuesta|pesquisa|opmerking"
    r"|комментари|milestoned|renamed|\b(?:un)?locked"
)


def match_statuses(pattern: re.Pattern[str], statuses: Iterable[str]) -> list[str]:
    """Return the `statuses` that match `pattern`. Case, accents, punctuation and `+complete` are ignored."""
    return [
        status
        for status in statuses
        if pattern.search(re.sub(r"[\W_]+", " ", fold_text(status).removesuffix("+complete")).strip())
    ]


def match_activity_names(events: Events, pattern: re.Pattern[str]) -> Array:
    """Return a mask of the `events.activity.names` that `match_statuses` selects."""
    matches = set(match_statuses(pattern, events.activity.names))
    return np.array([name in matches for name in events.activity.names], dtype=bool)
