import pytest

from tests.stored.recording import FOLDER

collect_ignore = ["make.py", "make_2.py", "own.py"]  # they hold no examples, and need the extras


@pytest.fixture(autouse=True)
def _as_recorded(monkeypatch):
    monkeypatch.chdir(FOLDER)  # stored models name their encoders from here on
    monkeypatch.setenv("TRUELABEL_PRECISION", "float32")  # the rounding of any other depends on the processor
