import os
import stat

import pytest

from zoo.files import write_atomically


def write_text(path, text):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_write_atomically_keeps_permissions(tmp_path, mode):
    (path := tmp_path / "late.csv").touch()
    path.chmod(mode)
    os.utime(path, (0, 0))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert stat.S_IMODE(temporary_path.stat().st_mode) == 0o600
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text()) == (mode, "new")
    assert path.stat().st_mtime > 0


def test_write_atomically_gives_new_file_default_permissions(tmp_path):
    write_text(tmp_path / "new.csv", "new")
    (tmp_path / "reference.csv").touch()
    assert (tmp_path / "new.csv").stat().st_mode == (tmp_path / "reference.csv").stat().st_mode


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a file's owner")
def test_write_atomically_keeps_owner_and_group(tmp_path):
    (path := tmp_path / "late.csv").touch()
    os.chown(path, 1234, 5678)
    write_text(path, "new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize("target_exists", [True, False])
def test_write_atomically_follows_symbolic_link(tmp_path, target_exists):
    (tmp_path / "shared").mkdir()
    target, link = tmp_path / "shared/target.csv", tmp_path / "late.csv"
    if target_exists:
        target.write_text("old")
    link.symlink_to("shared/target.csv")
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text()) == (True, "new")


def test_write_atomically_writes_to_pipe_directly(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(path, "new")
        assert reader.read() == "new"
