"""The worklist as an Excel workbook."""

from types import SimpleNamespace

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from harness.cli import main
from tests.harness.api.open_cases.simulation import DAY, OPEN_IDS, START_TIMES, TRUNCATED_LOG


@pytest.fixture(scope="module")
def workbook(model_path, tmp_path_factory):
    """The two sheets that `predict` writes for a log with the extra columns `state` and `due`."""
    log_path, out_path = (tmp_path_factory.mktemp("workbook") / name for name in ("due.csv", "late.xlsx"))
    due_dates = START_TIMES[TRUNCATED_LOG["case"]].dt.normalize().to_numpy() + 9 * DAY
    TRUNCATED_LOG.assign(state="{=1+1}", due=due_dates).to_csv(log_path, index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["predict", model_path, str(log_path), "--deadline=due", "--show=state", f"--out={out_path}"])
    reader = CalamineWorkbook.from_path(out_path)
    sheets = [reader.get_sheet_by_index(index, load_merged_cells=False).to_python() for index in (0, 1)]
    return SimpleNamespace(table=pd.DataFrame(sheets[0][1:], columns=sheets[0][0]), legend=dict(sheets[1]))


def test_predict_workbook_has_open_cases_with_overdue_first(workbook):
    assert (len(workbook.table), workbook.table["risk"][0]) == (len(OPEN_IDS), 1)


def test_predict_workbook_renames_input_column_on_collision(workbook):
    assert list(workbook.table)[:5] == ["case", "state (log)", "state", "age_days", "silence_days"]


def test_predict_workbook_writes_array_formula_as_text(workbook):
    assert set(workbook.table["state (log)"]) == {"{=1+1}"}


def test_predict_workbook_rounds_predictions(workbook):
    assert (workbook.table["prediction"] == workbook.table["prediction"].round(2)).all()


def test_predict_workbook_shifts_due_dates_to_end_of_day(workbook):
    assert {str(deadline)[-8:] for deadline in workbook.table["deadline"]} == {"23:59:59"}


def test_predict_workbook_describes_columns(workbook):
    assert "as likely" in workbook.legend["expected_end"]
