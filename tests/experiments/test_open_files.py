"""Windows lets no file be replaced or removed while a reader has it open. `make test-windows` runs these there."""

import sys
import threading
from contextlib import contextmanager

import pytest

from solitaire_core import InputError
from solitaire_experiments.reports.progress import run_progress
from solitaire_experiments.storage import files


@contextmanager
def read_for_a_moment(path):
    reader = threading.Timer(0.2, path.open().close)
    reader.start()
    yield
    reader.join()


def test_a_write_waits_for_a_reader(tmp_path):
    path = tmp_path / "curve.json"
    path.write_text("old")
    with read_for_a_moment(path):
        files.write_atomically(path, "new")
    assert path.read_text() == "new"


def test_a_run_takes_its_bar_away_while_the_driver_reads_it(tmp_path):
    bar = run_progress("Training", 100, tmp_path, is_in_plan=True)
    bar.__enter__()(70, "")
    with read_for_a_moment(tmp_path / ".progress"):
        bar.__exit__(None, None, None)
    assert not list(tmp_path.iterdir())


def test_a_bar_that_cannot_be_written_or_removed_ends_no_run(tmp_path):
    (tmp_path / ".progress").mkdir()
    with run_progress("Training", 100, tmp_path, is_in_plan=True) as show:
        show(70, "")
    assert (tmp_path / ".progress").is_dir()


def test_a_file_that_stays_open_is_refused_and_kept(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    if sys.platform != "win32":
        monkeypatch.setattr(type(tmp_path), "replace", refuse)
    path = tmp_path / "curve.json"
    path.write_text("old")
    with path.open(), pytest.raises(InputError, match=r"Cannot write .*curve\.json"):
        files.write_atomically(path, "new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
