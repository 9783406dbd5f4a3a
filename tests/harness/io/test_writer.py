import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch
from zipfile import ZipFile

import pytest

from harness.io.writer import BACKUP_DIRECTORY, OutputDirectory, OutputFile
from tests.disks import read_file_contents
from zoo.errors import UserError

RELEASED_OUTPUTS = Path(__file__).parents[2] / "released" / "outputs-0.3.0.zip"


def write_text(directory, text, name="results.csv"):
    with OutputDirectory.prepare(directory, [name]).write(name) as path:
        path.write_text(text)


@pytest.fixture
def legacy_directory(tmp_path):
    """The outputs of `benchmark`, `leaderboard --paper` and `splits` in 0.3.0, with a truncated report."""
    with ZipFile(RELEASED_OUTPUTS) as archive:
        archive.extractall(tmp_path / "legacy")
    return tmp_path / "legacy"


def interrupt_write(directory):
    """Write `results.csv` in a run that ends after its manifest entry and before the rename."""
    original_replace = Path.replace

    def replace_or_interrupt(source, target):
        if target == directory / "results.csv":
            raise KeyboardInterrupt
        return original_replace(source, target)

    with patch.object(Path, "replace", replace_or_interrupt), pytest.raises(KeyboardInterrupt):
        write_text(directory, "interrupted")


def test_output_file_replaces_unrelated_file(tmp_path):
    (tmp_path / "late.csv").write_text("old")
    with OutputFile.prepare(tmp_path / "late.csv", [tmp_path / "log.csv"]).write() as path:
        path.write_text("new")
    assert (tmp_path / "late.csv").read_text() == "new"


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_output_file_refuses_link_to_input(tmp_path, link):
    (tmp_path / "log.csv").write_text("events")
    link(tmp_path / "late.csv", tmp_path / "log.csv")
    with pytest.raises(UserError, match=r"late\.csv is also an input .*Choose another"):
        OutputFile.prepare(tmp_path / "late.csv", [tmp_path / "log.csv"])


def test_output_directory_accepts_hidden_subdirectory_of_partitioned_log(tmp_path):
    assert OutputDirectory.prepare(tmp_path / "_results", ["results.csv"], [tmp_path]).path.is_dir()


def test_output_directory_replaces_previous_output_after_move(tmp_path):
    write_text(tmp_path / "first", "old")
    write_text(shutil.move(tmp_path / "first", tmp_path / "second"), "new")
    assert (tmp_path / "second/results.csv").read_text() == "new"


def test_output_directory_refuses_previous_output_with_user_content(tmp_path):
    write_text(tmp_path, "output")
    (tmp_path / "results.csv").write_text("user data")
    with pytest.raises(UserError, match=r"results\.csv has changed since .* Move or delete it"):
        write_text(tmp_path, "new")


def test_output_directory_refuses_previous_output_that_is_input(tmp_path):
    write_text(tmp_path, "output")
    with pytest.raises(UserError, match="also an input"):
        OutputDirectory.prepare(tmp_path, ["results.csv"], [tmp_path / "results.csv"])


def test_output_directory_refuses_file_created_after_prepare(tmp_path):
    output = OutputDirectory.prepare(tmp_path, ["results.csv"])
    (tmp_path / "results.csv").write_text("user data")
    with pytest.raises(UserError, match="not written by ppm-zoo"), output.write("results.csv") as path:
        path.write_text("output")
    assert read_file_contents(tmp_path) == {Path("results.csv"): b"user data"}


def test_output_directory_is_usable_after_interruption(tmp_path):
    write_text(tmp_path, "old")
    interrupt_write(tmp_path)
    write_text(tmp_path, "new")
    assert (tmp_path / "results.csv").read_text() == "new"


def test_output_directory_is_usable_after_interrupted_upgrade(legacy_directory):
    interrupt_write(legacy_directory)
    write_text(legacy_directory, "new")
    assert (legacy_directory / "results.csv").read_text() == "new"


def test_output_directory_accepts_concurrent_writers(tmp_path):
    texts = list(map(str, range(100)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: write_text(tmp_path, text), texts))
    assert (tmp_path / "results.csv").read_text() in texts


def test_output_directory_replaces_and_backs_up_legacy_outputs(legacy_directory):
    expected = read_file_contents(legacy_directory)
    for name in expected:
        write_text(legacy_directory, "new", name.as_posix())
    assert {(legacy_directory / name).read_text() for name in expected} == {"new"}
    assert read_file_contents(legacy_directory / BACKUP_DIRECTORY) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report.html", '<!doctype html>\n<html lang="en">\n<head>\n<title>ppm-zoo leaderboard</title>'),
        ("leaderboard.tex", r"% Needs \usepackage{booktabs}. Bold: best on the test rows;"),
    ],
)
def test_output_directory_replaces_formats_before_0_3_0(legacy_directory, name, text):
    (legacy_directory / name).write_text(text)
    write_text(legacy_directory, "new", name)
    assert (legacy_directory / name).read_text() == "new"


def test_output_directory_refuses_user_files_with_legacy_names(legacy_directory):
    for name in read_file_contents(legacy_directory):
        (legacy_directory / name).write_text("dataset,task,score\n")
        with pytest.raises(UserError, match="not written by ppm-zoo"):
            write_text(legacy_directory, "new", name.as_posix())


def test_output_directory_refuses_single_copy_of_legacy_output(legacy_directory, tmp_path):
    shutil.copy(legacy_directory / "results.csv", tmp_path)
    with pytest.raises(UserError, match="not written by ppm-zoo"):
        write_text(tmp_path, "new")
