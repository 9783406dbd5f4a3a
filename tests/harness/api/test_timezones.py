"""Times are read and shown in the log's own time zone."""

import duckdb
import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from tests.support import simulate_order_table, truncate_log
from zoo.errors import UserError
from zoo.inference.predictor import Predictor
from zoo.inference.responses import predict_request

ZONE = "America/New_York"
UTC_TABLE = truncate_log(simulate_order_table(80))[0][["case", "activity", "timestamp"]]
# The log spans the start of daylight saving time.
TIMES = UTC_TABLE["timestamp"] - UTC_TABLE["timestamp"].median().normalize() + pd.Timestamp("2025-03-09")
TIMES = TIMES.dt.floor("s").dt.tz_localize("UTC").dt.tz_convert(ZONE)
OFFSET_TABLE = UTC_TABLE.assign(timestamp=TIMES.map(pd.Timestamp.isoformat))
NAIVE_TABLE = UTC_TABLE.assign(timestamp=TIMES.dt.tz_localize(None).astype("str"))
REQUEST = pd.DataFrame({"case": ["new"], "activity": UTC_TABLE["activity"].iloc[0], "due": "2025-07-08"})


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    directory = tmp_path_factory.mktemp("timezones") / "model"
    reading = api.Reading(timezone=ZONE)
    api.fit(NAIVE_TABLE, task="remaining-time", model="markov", reading=reading).save(directory)
    return Predictor.load(next(directory.rglob("question.json")).parent)


@pytest.mark.parametrize(
    ("timestamps", "expected"),
    [
        (["2025-01-08 09:00", "2025-07-08 09:00"], None),
        (["2025-01-08T09:00Z", "2025-07-08T09:00Z"], "UTC"),
        (["2025-01-08T09:00+05:30", "2025-07-08T09:00+05:30"], "UTC+05:30"),
        (["2025-01-08T09:00:00.000+0100", "2025-07-08T09:00:00.000+0200"], "Europe/Berlin"),
        (["Wed Jan 08 09:00:00 EST 2025", "Tue Jul 08 09:00:00 EDT 2025"], ZONE),
        (["2025-01-08T09:00+00:00", "2025-01-09T09:00+09:00"], "UTC"),
    ],
)
def test_inspect_infers_timezone_from_offsets(timestamps, expected):
    description = api.inspect(pd.DataFrame({"case": "a", "activity": ["A", "B"], "timestamp": timestamps}))
    assert (description["timezone"], description["first_timestamp"]) == (expected, "2025-01-08T09:00:00")


def test_inspect_rejects_unknown_timezone():
    with pytest.raises(UserError, match="Unknown time zone 'Europe/Berln'"):
        api.inspect(NAIVE_TABLE, api.Reading(timezone="Europe/Berln"))


@pytest.mark.parametrize("table", [NAIVE_TABLE, OFFSET_TABLE])
def test_open_log_converts_changelog_to_utc_once(table):
    table = table.assign(from_status=table.groupby("case", observed=True)["activity"].shift())
    log = open_log(table.rename(columns={"activity": "to_status"}), api.Reading(timezone=ZONE))
    assert log.schema.layout.name == "changelog"
    assert pd.Timestamp(log.events.time.max(), unit="us", tz="UTC") == TIMES.max()


def test_predict_gives_same_rows_for_naive_and_offset_timestamps(predictor):
    worklist = api.predict(predictor, NAIVE_TABLE, deadline="2 working days", show="timestamp")
    expected = api.predict(predictor, OFFSET_TABLE, deadline="2 working days", show="timestamp")
    pd.testing.assert_frame_equal(worklist, expected)
    assert set(worklist["as_of"]) == {TIMES.max().tz_localize(None)}
    assert set(worklist["timezone"]) == {ZONE}


@pytest.mark.parametrize("as_of", ["2025-07-08 15:00", "2025-07-08T19:00Z"])
@pytest.mark.parametrize(
    ("deadline", "expected"), [("2 working hours", "2025-07-08T16:00:00"), ("due", "2025-07-08T23:59:59")]
)
def test_predict_request_returns_local_times(predictor, as_of, deadline, expected):
    request = REQUEST.assign(timestamp="2025-07-08T18:00Z")
    row = predict_request(predictor, request, as_of=as_of, deadline=deadline).iloc[0]
    assert (row["as_of"], row["deadline"], row["timezone"]) == ("2025-07-08T15:00:00", expected, ZONE)


def test_forecast_ends_periods_at_local_midnight(predictor):
    table = api.forecast(predictor, OFFSET_TABLE, api.Reading(timezone="Asia/Tokyo"), period="day")
    assert table["from"].iloc[0] == TIMES.max().tz_convert("Asia/Tokyo").tz_localize(None)
    assert (table["until"] == table["until"].dt.normalize()).all()


def test_predict_writes_correct_instant_to_zoned_database_column(predictor, tmp_path):
    with duckdb.connect(path := tmp_path / "out.duckdb") as connection:
        connection.execute("CREATE TABLE worklist (as_of TIMESTAMPTZ, prediction DOUBLE)")
    api.predict(predictor, NAIVE_TABLE, out=f"duckdb:///{path}", out_table="worklist")
    with duckdb.connect(path) as connection:
        assert (
            connection.execute("SELECT max(epoch(as_of)) FROM worklist").fetchone()[0]
            == TIMES.max().timestamp()
        )
