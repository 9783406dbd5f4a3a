"""Creation times and composite case keys in tables of events."""

import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from tests.support import simulate_order_table, truncate_log
from zoo.errors import UserError

TABLE = simulate_order_table(40)
STARTS = TABLE.groupby("case", observed=True)["timestamp"].transform("min")
EARLIER = STARTS - pd.Timedelta(days=2)


@pytest.mark.parametrize(
    ("column", "option"), [("opened_at", None), ("Date de création", None), ("registered", "registered")]
)
def test_open_log_starts_case_at_creation_time(column, option):
    events = open_log(TABLE.assign(**{column: EARLIER}), Reading(created_at=option)).events
    first_rows = events.first_rows
    assert sorted(pd.to_datetime(events.time[first_rows], unit="us")) == sorted(EARLIER.unique())
    assert set(events.activity.text()[first_rows]) == {"Created"}
    assert set(events.roles["resource"].text()[first_rows]) == {None}


@pytest.mark.parametrize(
    ("columns", "option"),
    [
        ({"created": STARTS}, None),
        ({"created": STARTS.dt.normalize()}, None),
        ({"created": EARLIER}, "none"),
        ({"customer_created": EARLIER}, None),
        ({"created": TABLE["timestamp"] - pd.Timedelta(hours=1)}, None),
    ],
)
def test_open_log_adds_no_creation_event(columns, option):
    assert len(open_log(TABLE.assign(**columns), Reading(created_at=option)).events) == len(TABLE)


def test_open_log_rejects_created_at_without_dates():
    with pytest.raises(UserError, match="--created-at 'channel' must be a column of dates"):
        open_log(TABLE, Reading(created_at="channel"))


def test_open_log_keeps_composite_keys_with_separator_distinct():
    table = TABLE.head(2).assign(first=["a / b", "a"], second=["c", "b / c"]).drop(columns="case")
    assert len(open_log(table, Reading(case="first,second")).events.ids) == 2


def test_predict_applies_saved_case_key_and_creation_time():
    table, open_ids = truncate_log(TABLE.assign(created=EARLIER, version="1.0"))
    model = api.fit(table, "remaining-time", "baseline", reading=Reading(case="case,version"))
    worklist = model.predict(table).set_index("case,version")
    created = table.groupby("case", observed=True)["created"].min()[list(open_ids)]
    ages = (table["timestamp"].max() - created) / pd.Timedelta(days=1)
    assert worklist["age_days"].to_dict() == pytest.approx(ages.rename("{} / 1.0".format).to_dict(), abs=0.01)
