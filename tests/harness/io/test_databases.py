"""Tests of reading and writing with SQLite, DuckDB and a PostgreSQL server that the tests start."""

import sqlite3
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest
import sqlalchemy
from sqlalchemy.dialects import mssql, oracle

from harness import api
from harness.benchmark.plans import build_plans
from harness.benchmark.suites import read_suite
from harness.cli import main
from harness.io.database.location import Database
from harness.io.database.write import get_sql_type, replace_rows
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.readers import database as database_reader
from harness.logs.simulators.tickets import simulate_tickets
from harness.logs.sources import read_raw_table
from harness.mlproject import build_argv
from tests.postgres import ADMIN_PASSWORD, ADMIN_USER, start_postgres
from tests.support import run_command
from zoo import limits
from zoo.errors import UserError

EVENTS_TABLE = Reading(table="events")
TICKETS = simulate_tickets(80, days=60).query("timestamp < '2024-03-01'")
PASSWORD = "s3c@r:et/Word"
on_postgres = pytest.mark.parametrize("database", ["postgresql"], indirect=True)
on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
on_duckdb = pytest.mark.parametrize("database", ["duckdb"], indirect=True)
with_each_driver = pytest.mark.parametrize("driver", ["psycopg2", "psycopg"])


@dataclass
class DatabaseClient:
    url: str
    engine: sqlalchemy.Engine

    def execute(self, *statements):
        """Execute `statements` in one transaction, and return the rows of the last one, if any."""
        with self.engine.begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    def get_url(self, driver):
        return self.url.replace(":", f"+{driver}:", 1)

    def get_reader_url(self, password=PASSWORD):
        """Return the URL for a user with only SELECT privileges on `events`."""
        self.execute("GRANT SELECT ON events TO reader", "GRANT USAGE ON SCHEMA public TO reader")
        login = f"reader:{password}" if password else "reader"
        return self.url.replace(f"{ADMIN_USER}:{ADMIN_PASSWORD}", login)


@pytest.fixture(scope="module")
def server():
    with start_postgres() as environment:
        url = f"postgresql://{ADMIN_USER}:{ADMIN_PASSWORD}@127.0.0.1:{environment['PGPORT']}/postgres"
        engine = sqlalchemy.create_engine(url.replace(":", "+psycopg2:", 1), poolclass=sqlalchemy.NullPool)
        database = DatabaseClient(url, engine)
        database.execute(f"CREATE USER reader PASSWORD '{PASSWORD}'")
        yield database


@pytest.fixture(params=["sqlite", "postgresql", "duckdb"])
def database(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "sqlite":
        client = DatabaseClient(
            "sqlite:///shop.db", sqlalchemy.create_engine(f"sqlite:///{tmp_path}/shop.db")
        )
    elif request.param == "duckdb":
        engine = sqlalchemy.create_engine(f"duckdb:///{tmp_path}/shop.duckdb", poolclass=sqlalchemy.NullPool)
        client = DatabaseClient("duckdb:///shop.duckdb", engine)
    else:
        client = request.getfixturevalue("server")
        client.execute("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    TICKETS.to_sql("events", client.engine, index=False)
    return client


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model") / "tickets"
    api.fit(TICKETS, "remaining-time", "baseline").save(directory)
    return directory


def run_failing_command(capsys, *argv):
    with pytest.raises(SystemExit) as exit_info:
        main(list(argv))
    assert exit_info.value.code == 2
    return "".join(capsys.readouterr())


def test_open_log_from_table_view_or_query_matches_csv(database):
    TICKETS.to_csv("tickets.csv", index=False)
    quoted_view = 'Ticket "log"; 100% :x'
    database.execute('CREATE VIEW "Ticket ""log""; 100% :x" AS SELECT * FROM events')
    query = "SELECT * FROM events WHERE activity NOT LIKE '%s :name %' ; -- all of them"
    Path("recent.sql").write_text(query)
    read_options_list = [
        EVENTS_TABLE,
        Reading(table=quoted_view),
        Reading(query="recent.sql"),
        Reading(query=query),
    ]
    logs = [open_log(database.url, read_options) for read_options in read_options_list]
    assert {log.fingerprint for log in logs} == {open_log("tickets.csv").fingerprint}
    database_name = "postgres" if "postgres" in database.url else "shop"
    assert [log.name for log in logs] == ["events", quoted_view, "recent", database_name]


@on_postgres
@with_each_driver
def test_open_log_matches_postgres_csv_export(database, driver, monkeypatch):
    monkeypatch.setattr(database_reader, "_BATCH_ROWS", 2)
    database.execute(
        "CREATE TABLE typed (case_id numeric(22), activity char(9), timestamp timestamptz, resource bigint,"
        " amount numeric(8, 2), due date, nothing int, customer uuid, details jsonb)",
        """INSERT INTO typed VALUES
        (1000000000000000000001, 'Open', '2024-03-31 01:30+01', NULL, NULL, NULL, NULL, NULL, '{"a": 1}'),
        (1000000000000000000001, 'Close', '2024-03-31 03:30+02', NULL, NULL, NULL, NULL, NULL, NULL),
        (1000000000000000000002, 'Open', '2024-04-01 09:00+02', 9007199254740993, 1.25, '2024-04-09', NULL,
         gen_random_uuid(), NULL),
        (1000000000000000000002, 'Close', '2024-04-02 09:00+02', NULL, 1200, NULL, NULL, NULL, NULL),
        (1000000000000000000002, 'Review', 'infinity', NULL, 3, NULL, NULL, NULL, NULL)""",
    )
    columns = "case_id, activity, timestamp, resource, amount, due, nothing, customer"
    with database.engine.connect() as connection, Path("typed.csv").open("w") as file:
        copy = f"COPY (SELECT {columns} FROM typed WHERE isfinite(timestamp)) TO STDOUT CSV HEADER"
        connection.connection.cursor().copy_expert(copy, file)
    log, exported = open_log(database.get_url(driver), Reading(table="public.typed")), open_log("typed.csv")
    assert log.events.fingerprint == exported.events.fingerprint
    assert log.schema.attributes == exported.schema.attributes
    assert log.events.ids.tolist() == ["1000000000000000000001", "1000000000000000000002"]
    assert "9007199254740993" in log.events.roles["resource"].names
    assert log.events.time[1] - log.events.time[0] == 3_600_000_000
    assert log.excluded["details"] == "it holds lists or records"


def check_placeholder_dates(database, url, column_type):
    """Assert that the log equals that of a CSV file with the same dates, with `infinity` as 9999-12-31."""
    valid_days = ["2024-03-01", "2024-03-02"]
    placeholders = ["0001-01-01", "9999-12-31", "9999-12-31 23:59:59", "0001-01-01 00:00+00"]
    placeholders += ["9999-12-31 23:59:59+00", "infinity", "-infinity"]
    texts = [*placeholders, *(f"{day} 00:00+00" for day in valid_days)]
    rows = ", ".join(f"('a', 'step {index}', '{text}')" for index, text in enumerate(texts))
    database.execute(
        f"CREATE TABLE dated (case_id text, activity text, timestamp {column_type})",
        f"INSERT INTO dated VALUES {rows}",
    )
    days = [text[:10] for text in placeholders[:-2]] + ["9999-12-31", "0001-01-01", *valid_days]
    activities = [f"step {index}" for index in range(len(days))]
    pd.DataFrame({"case_id": "a", "activity": activities, "timestamp": days}).to_csv("dated.csv", index=False)
    log = open_log(url, Reading(table="dated"))
    assert len(log.events) == len(valid_days)
    assert log.events.fingerprint == open_log("dated.csv").events.fingerprint


@on_postgres
@with_each_driver
@pytest.mark.parametrize(
    ("column_type", "zone"),
    [
        *(("timestamptz", zone) for zone in ("UTC", "Europe/Berlin", "America/New_York")),
        ("timestamp", "Europe/Berlin"),
        ("date", "Europe/Berlin"),
    ],
)
def test_open_log_skips_postgres_placeholder_dates(database, driver, column_type, zone, monkeypatch):
    monkeypatch.setenv("PGTZ", zone)
    monkeypatch.setenv("PGDATESTYLE", "German")
    check_placeholder_dates(database, database.get_url(driver), column_type)


@pytest.fixture(params=["Europe/Berlin", "America/New_York"])
def duckdb_time_zone(request):
    """Simulate the host's time zone, which DuckDB reads once per process."""

    def set_time_zone(connection, record):
        connection.execute(f"SET TimeZone = '{request.param}'")

    sqlalchemy.event.listen(sqlalchemy.Pool, "connect", set_time_zone)
    yield
    sqlalchemy.event.remove(sqlalchemy.Pool, "connect", set_time_zone)


@on_duckdb
def test_open_log_skips_duckdb_placeholder_dates(database, duckdb_time_zone):
    check_placeholder_dates(database, database.url, "timestamptz")


@on_postgres
def test_read_raw_table_evaluates_query_in_server_time_zone(database):
    query = "SELECT ('2024-03-01 23:30+00'::timestamptz)::date::text AS day"
    assert read_raw_table(database.url, Reading(query=query))["day"].tolist() == ["2024-03-02"]


@on_postgres
@with_each_driver
def test_replace_rows_converts_text_for_existing_column_types(database, driver):
    database.execute('CREATE TABLE worklist ("case" bigint, prediction jsonb)')
    rows = pd.DataFrame({"case": ["9007199254740993", "2"], "prediction": ['["Закрыть"]', None]})
    replace_rows(Database.from_url(database.get_url(driver)), "worklist", rows, ["prediction"])
    assert database.execute("SELECT * FROM worklist") == [(9007199254740993, ["Закрыть"]), (2, None)]


@pytest.mark.parametrize(("dialect", "expected"), [(mssql, "NVARCHAR(max)"), (oracle, "NVARCHAR2(2000)")])
def test_get_sql_type_compiles_text_to_unicode_type(dialect, expected):
    assert get_sql_type(pd.Series(["受付"])).compile(dialect=dialect.dialect()) == expected


@on_duckdb
def test_replace_rows_keeps_duckdb_defaults_and_writes_utc(database, duckdb_time_zone):
    database.execute("CREATE TABLE worklist (source text DEFAULT 'nightly', expected timestamptz)")
    rows = pd.DataFrame({"expected": [pd.Timestamp("2024-03-01 09:00")]})
    replace_rows(Database.from_url(database.url), "worklist", rows, ["expected"])
    assert database.execute("SELECT * FROM worklist") == [("nightly", pd.Timestamp("2024-03-01 09:00Z"))]


@on_duckdb
def test_read_raw_table_sorts_duckdb_rows_by_integer_key(database):
    database.execute(
        "CREATE TABLE tied (id bigint PRIMARY KEY, activity text)",
        "INSERT INTO tied VALUES (2, 'B'), (1, 'A')",
    )
    assert read_raw_table(database.url, Reading(table="tied"))["activity"].tolist() == ["A", "B"]


@on_duckdb
def test_open_log_resolves_duckdb_file_relative_to_card(database, tmp_path, monkeypatch):
    Path("shop.yaml").write_text(f"database: {{url: '{database.url}', table: events}}")
    monkeypatch.chdir(tmp_path.parent)
    assert len(open_log(tmp_path / "shop.yaml").events) == len(TICKETS)


def test_open_log_does_not_create_missing_duckdb_file(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        open_log(f"duckdb:///{tmp_path}/missing.duckdb", EVENTS_TABLE)
    assert not (tmp_path / "missing.duckdb").exists()


@on_postgres
def test_read_raw_table_sorts_by_primary_key_after_update(database):
    database.execute(
        "CREATE TABLE tied (id serial PRIMARY KEY, activity text)",
        "INSERT INTO tied (activity) VALUES ('A'), ('B')",
        "UPDATE tied SET activity = 'A' WHERE id = 1",
    )
    assert read_raw_table(database.url, Reading(table="tied"))["activity"].tolist() == ["A", "B"]


@pytest.mark.parametrize(
    ("read_options", "message"),
    [
        (Reading(), "with --table or --query. The tables are: events"),
        (Reading(table="event"), "Did you mean 'events'"),
        (Reading(table="nowhere.events"), "There is no table"),
        (Reading(table="events; DROP TABLE events"), "There is no table"),
        (Reading(table="events", query="SELECT 1"), "not both"),
        (Reading(query="SELECT nothing_such FROM events"), "Cannot read from .*column"),
        (Reading(query="SELECT * FROM events WHERE 1 = 0"), "gives no rows"),
        (Reading(query="DELETE FROM events RETURNING *"), "A query is one SELECT"),
        (Reading(query="absent.sql"), "Cannot read absent.sql"),
    ],
)
def test_open_log_rejects_invalid_table_or_query(database, read_options, message):
    with pytest.raises(UserError, match=message) as error_info:
        open_log(database.url, read_options)
    assert "\n" not in str(error_info.value)
    assert ADMIN_PASSWORD not in "".join(traceback.format_exception(error_info.value))
    assert database.execute("SELECT count(*) FROM events") == [(len(TICKETS),)]


@on_postgres
def test_open_log_rejects_query_with_side_effect(database):
    database.execute("CREATE SEQUENCE counter")
    with pytest.raises(UserError, match="read-only transaction"):
        open_log(database.url, Reading(query="SELECT *, nextval('counter') FROM events"))


def test_open_log_checks_row_limit_before_fetching(database, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EVENTS", 100)
    monkeypatch.setattr(database_reader, "_build_column", None)
    infinite_query = (
        "WITH RECURSIVE rows(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rows) SELECT * FROM rows"
    )
    for read_options in (EVENTS_TABLE, Reading(query=infinite_query)):
        with pytest.raises(UserError, match="more than 100 events"):
            open_log(database.url, read_options)


@pytest.fixture
def card_path(database):
    url, path = database.get_reader_url(None), Path("support.yaml")
    path.write_text(f"database: {{url: '{url}', password_variable: SUPPORT_PASSWORD, table: events}}")
    return path


@on_postgres
@pytest.mark.parametrize("password", [PASSWORD, quote(PASSWORD, safe="")])
def test_inspect_accepts_raw_or_percent_encoded_password(database, password):
    assert api.inspect(database.get_reader_url(password), EVENTS_TABLE)["events"] == len(TICKETS)


@on_postgres
def test_inspect_rejects_unset_password_variable(card_path):
    with pytest.raises(UserError, match="SUPPORT_PASSWORD is not set"):
        api.inspect(card_path)


@on_postgres
def test_inspect_reads_password_from_variable(card_path, monkeypatch):
    monkeypatch.setenv("SUPPORT_PASSWORD", PASSWORD)
    assert api.inspect(card_path)["name"] == "support"
    assert api.inspect(card_path, Reading(query="SELECT * FROM events LIMIT 30"))["events"] == 30


@on_postgres
def test_predict_reports_missing_write_privilege(card_path, model_directory, monkeypatch):
    monkeypatch.setenv("SUPPORT_PASSWORD", PASSWORD)
    with pytest.raises(UserError, match=r"Cannot write to .*permission denied"):
        api.predict(model_directory, card_path, out_table="worklist")


@on_postgres
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect {wrong} --table events", "password authentication failed"),
        ("inspect {setting} --table events", "password authentication failed"),
        ("inspect {url}x --table events", "does not exist"),
        ("inspect {url} --query=SELECT(1)", "No case column was detected"),
        ("inspect jdbc:{url} --table events", "Cannot parse the database URL"),
        ("inspect post{url} --table events", "unknown SQLAlchemy dialect"),
        ("inspect {url} {url}", "unexpected extra argument"),
        ("inspect {url} --table events --case-table={url}", "--case-table is a file"),
        ("predict model {url} --table events --out {url}", "with --out-table"),
        ("benchmark --log {url} --table events --out {url}", "writes to a directory"),
        ("inspect card.yaml", "a card holds no password"),
        ("inspect file.yaml", "name a database under `database`"),
    ],
)
def test_main_redacts_password_in_error(database, capsys, command, message):
    url = database.get_reader_url()
    query_url = f"{database.get_reader_url(None)}?password=s3c-Word"
    Path("card.yaml").write_text(f"database: {{url: '{url}', table: events}}")
    Path("file.yaml").write_text(f"source: {{file: '{url}'}}")
    argv = command.format(url=url, wrong=database.get_reader_url(PASSWORD + "2"), setting=query_url).split()
    output = run_failing_command(capsys, *argv)
    assert message in output
    assert "s3c" not in output
    assert "Word" not in output


def test_open_log_names_package_of_missing_driver(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    with pytest.raises(UserError, match="Run: pip install psycopg2-binary"):
        open_log(f"postgresql+psycopg2:///shop?host={tmp_path}", EVENTS_TABLE)


def test_inspect_prints_one_line_for_unreachable_server(tmp_path, capsys):
    output = run_failing_command(
        capsys, "inspect", f"postgresql:///shop?host={tmp_path}", "--table", "events"
    )
    assert output.startswith("Error: Cannot connect to")
    assert len(output.splitlines()) == 1


@on_sqlite
def test_open_log_does_not_create_missing_sqlite_file(database):
    with pytest.raises(UserError, match="There is no SQLite file"):
        open_log("sqlite:///shpo.db", EVENTS_TABLE)
    assert not Path("shpo.db").exists()


@on_sqlite
def test_predict_does_not_create_missing_sqlite_file(database, model_directory):
    with pytest.raises(UserError, match="There is no SQLite file"):
        api.predict(model_directory, "shop.db", EVENTS_TABLE, out="sqlite:///shpo.db", out_table="worklist")
    assert not Path("shpo.db").exists()


@on_sqlite
def test_convert_refuses_to_overwrite_sqlite_input(database):
    with pytest.raises(UserError, match="is also an input"):
        api.convert("sqlite:///shop.db", "shop.db", EVENTS_TABLE)


@on_sqlite
def test_open_log_requires_table_or_query_for_sqlite_file(database):
    with pytest.raises(UserError, match="--table or --query"):
        open_log("shop.db")


@pytest.fixture
def sqlite_card_path(database, tmp_path, monkeypatch):
    """A card with relative paths, in a directory other than the working directory."""
    Path("all.sql").write_text("SELECT * FROM events")
    Path("shop.yaml").write_text("database: {url: 'sqlite:///shop.db', query: all.sql}")
    monkeypatch.chdir(tmp_path.parent)
    return tmp_path / "shop.yaml"


@on_sqlite
def test_open_log_resolves_sqlite_file_relative_to_card(sqlite_card_path):
    assert len(open_log(sqlite_card_path).events) == len(TICKETS)


@on_sqlite
def test_build_plans_names_database_logs_by_card_or_table(sqlite_card_path, tmp_path):
    suite_path = tmp_path / "suite.yaml"
    suite_path.write_text(f"benchmarks: [{{logs: [shop.yaml, 'sqlite:///{tmp_path}/shop.db']}}]")
    plans = build_plans(read_suite(suite_path)[1], read_options=EVENTS_TABLE)
    assert [plan.name for plan in plans] == ["shop", "events"]


def test_predict_preserves_views_when_adding_columns(database, model_directory):
    name, quoted = 'late "100%"', '"late ""100%"""'
    early_rows = api.predict(model_directory, database.url, EVENTS_TABLE, as_of="2024-02-01", out_table=name)
    database.execute(f'CREATE VIEW ids AS SELECT "case" FROM {quoted}')
    assert sorted(database.execute("SELECT * FROM ids")) == sorted(zip(early_rows["case"]))
    database.execute("""UPDATE events SET priority = '=1; DROP TABLE events --' WHERE priority = 'High'""")
    late_rows = api.predict(
        model_directory, database.url, EVENTS_TABLE, deadline="9 days", show="priority", out_table=name
    )
    written = pd.DataFrame(database.execute(f'SELECT "case", priority, risk, deadline FROM {quoted}'))
    assert written[0].tolist() == late_rows["case"].tolist() != early_rows["case"].tolist()
    assert written[1].tolist() == late_rows["priority"].tolist()
    assert written[2].tolist() == pytest.approx(late_rows["risk"].tolist(), abs=0.001)
    assert pd.to_datetime(written[3]).tolist() == late_rows["deadline"].tolist()
    assert len(database.execute("SELECT * FROM ids")) == len(late_rows)


def test_predict_refuses_to_drop_values_of_existing_columns(database, model_directory):
    api.predict(model_directory, database.url, EVENTS_TABLE, deadline="9 days", out_table="worklist")
    with pytest.raises(UserError, match=r"has the columns .*'risk'.* would be lost"):
        api.predict(model_directory, database.url, EVENTS_TABLE, out_table="worklist")


def test_predict_writes_empty_table_without_open_cases(database, model_directory):
    completed_log = simulate_tickets(30)
    for log in (completed_log, TICKETS, completed_log):
        rows = api.predict(
            model_directory, log, deadline="9 days", show="priority", out=database.url, out_table="worklist"
        )
        assert database.execute("SELECT count(*) FROM worklist WHERE risk >= 0") == [(len(rows),)]
    assert rows.empty


def test_predict_rolls_back_failed_write(database, model_directory):
    api.predict(model_directory, database.url, EVENTS_TABLE, as_of="2024-01-02", out_table="worklist")
    database.execute("DELETE FROM worklist", "INSERT INTO worklist (state) VALUES ('old')")
    database.execute("CREATE UNIQUE INDEX one_each ON worklist (state)")
    before = database.execute("SELECT * FROM worklist")
    with pytest.raises(UserError, match="The table is unchanged"):
        api.predict(model_directory, database.url, EVENTS_TABLE, deadline="9 days", out_table="worklist")
    assert database.execute("SELECT * FROM worklist") == before


def test_predict_refuses_to_overwrite_source_table(database, model_directory):
    database.execute("CREATE VIEW recent AS SELECT * FROM events")
    for read_options in (EVENTS_TABLE, Reading(query="SELECT * FROM events"), Reading(table="recent")):
        with pytest.raises(UserError, match="would be lost"):
            api.predict(
                model_directory,
                database.url,
                read_options,
                show=["activity", "timestamp", "priority"],
                out_table="events",
            )
    assert database.execute("SELECT count(*) FROM events") == [(len(TICKETS),)]


@on_postgres
def test_predict_preserves_prepared_table_with_concurrent_writers(database, model_directory):
    database.execute(
        "CREATE TABLE worklist (id serial, written timestamptz DEFAULT now(), as_of timestamptz,"
        " prediction numeric)",
        "GRANT SELECT ON worklist TO reader",
    )
    rows = api.predict(model_directory, database.url, EVENTS_TABLE, out_table="public.worklist")
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda _: api.predict(model_directory, database.url, EVENTS_TABLE, out_table="worklist"),
                range(2),
            )
        )
    stored_rows = read_raw_table(database.get_reader_url(), Reading(table="worklist"))
    assert stored_rows["as_of"].tolist() == rows["as_of"].dt.tz_localize("UTC").tolist()
    assert stored_rows["written"].notna().all()


@on_postgres
def test_predict_requires_only_insert_and_delete_privileges(database, model_directory):
    rows = api.predict(model_directory, database.url, EVENTS_TABLE, out_table="worklist")
    database.execute("GRANT INSERT, DELETE ON worklist TO reader")
    early_rows = api.predict(
        model_directory, database.get_reader_url(), EVENTS_TABLE, as_of="2024-01-09", out_table="worklist"
    )
    assert database.execute("SELECT count(*) FROM worklist") == [(len(early_rows),)] != [(len(rows),)]


@on_sqlite
def test_forecast_command_writes_to_table(database, model_directory, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main(
            [
                "forecast",
                str(model_directory),
                database.url,
                "--table=events",
                "--periods=3",
                "--out-table=weeks",
            ]
        )
    assert (exit_info.value.code, capsys.readouterr().out) == (0, "")
    assert sqlite3.connect("shop.db").execute("SELECT count(backlog) FROM weeks").fetchone() == (3,)


def test_build_argv_preserves_commas_in_url_query_and_escaped_name():
    argv = ["--log", "postgresql://one,two/shop", "--query", "SELECT a, b FROM c", "--ignore", r"x\, y,z"]
    assert build_argv("benchmark", argv)[1:] == [
        "--log=postgresql://one,two/shop",
        "--query=SELECT a, b FROM c",
        "--ignore=x, y",
        "--ignore=z",
    ]


def test_build_argv_passes_name_positionally():
    assert build_argv("promote", ["--name", "shop-suffix"]) == ["promote", "shop-suffix"]


def test_mlproject_rejects_url_with_password(tmp_path):
    url = f"postgresql://ppm:hunter2@/shop?host={tmp_path}"
    result = run_command(sys.executable, "-m", "harness.mlproject", "benchmark", "--log", url, cwd=Path.cwd())
    assert (result.returncode, "hunter2" in result.stderr) == (2, False)
    assert "records its parameters" in result.stderr
