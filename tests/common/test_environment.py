import os
from contextlib import ExitStack

import pytest

from wikityper.common.environment import temporary_environment


def test_a_variable_lasts_until_the_last_of_two_overlapping_blocks_ends(monkeypatch):
    monkeypatch.setenv("THE_HOSTS", "own")
    with ExitStack() as second:
        with temporary_environment({"THE_HOSTS": "ours"}):
            second.enter_context(temporary_environment({"THE_HOSTS": "ours"}))
        assert os.environ["THE_HOSTS"] == "ours"
    assert os.environ["THE_HOSTS"] == "own"


def test_what_a_library_sets_is_removed_even_after_an_error():
    with pytest.raises(KeyError), temporary_environment({"A_LIBRARYS": None}):
        assert "A_LIBRARYS" not in os.environ
        os.environ["A_LIBRARYS"] = "1"
        raise KeyError
    assert "A_LIBRARYS" not in os.environ
