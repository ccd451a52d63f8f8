"""The suite installs and collects alike on every machine, every time."""

import os
import subprocess
import sys
import time
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.docs import ROOT


def pins():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def dependencies():
    file = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lists = [
        file["build-system"]["requires"],
        file["project"]["dependencies"],
        *file["project"]["optional-dependencies"].values(),
        *file["dependency-groups"].values(),
        file["tool"]["uv"]["constraint-dependencies"],
    ]
    return [Requirement(line) for lines in lists for line in lines]


def test_every_pin_is_one_version_from_no_particular_place():
    assert [pin for pin in pins() if [each.operator for each in pin.specifier] != ["=="]] == []


def test_every_dependency_has_a_pin_in_its_range():
    pinned = [(canonicalize_name(p.name), each.version) for p in pins() for each in p.specifier]
    unpinned = [
        str(wanted)
        for wanted in dependencies()
        if not any(
            name == canonicalize_name(wanted.name) and version in wanted.specifier
            for name, version in pinned
        )
    ]
    assert not unpinned, "run `make pins`"


def test_ids_depend_on_neither_the_time_nor_the_order_of_a_set():
    """Otherwise xdist's workers disagree now and then, and run nothing."""

    def ids(seed):
        command = [sys.executable, "-m", "pytest", "--collect-only", "-q"]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return [line for line in done.stdout.splitlines() if "::" in line]

    first = ids("1")
    time.sleep(2)  # a zip file's clock ticks every two seconds
    assert first and ids("2") == first
