"""Catalogue logs that are derived from another log's file. A card selects one of `DERIVATIONS` by name."""

import numpy as np
import pandas as pd

from harness.logs.collaboration.keys import SOURCE_KEYS
from zoo.data.viewpoints.collaboration import RECEIVE_ELEMENT, SEND_ELEMENT, TASK_ELEMENT


def derive_handovers(incidents: pd.DataFrame) -> pd.DataFrame:
    """Convert the BPIC 2013 incidents to a collaborative log of organisation lines, as in Calegari et al.

    A handover is a `Queued` event whose line differs from that of the case's previous event. It becomes a
    receive event, and a copy is inserted before it as the previous line's send event.
    """
    keys, line = SOURCE_KEYS, incidents["organization involved"]
    last_line = line.groupby(incidents[keys["case"]]).shift()
    is_handover = (incidents[keys["activity"]] == "Queued") & last_line.notna() & (last_line != line)
    columns = {
        keys["participant"]: line,
        keys["element"]: np.where(is_handover, RECEIVE_ELEMENT, TASK_ELEMENT),
        keys["sender"]: last_line.where(is_handover),
        keys["receiver"]: line.where(is_handover),
        "msgId": ("msg" + is_handover.cumsum().astype("str").str.zfill(7)).where(is_handover),
    }
    table = incidents.assign(**columns)
    columns = {keys["participant"]: last_line, keys["element"]: SEND_ELEMENT, "collab:synthesized": "true"}
    table = pd.concat([table[is_handover].assign(**columns), table]).sort_index(kind="stable")
    return table.rename(columns={"product": "case:product", "impact": "case:impact"}).reset_index(drop=True)


DERIVATIONS = {"handovers": derive_handovers}
