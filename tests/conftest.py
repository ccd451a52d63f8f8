import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests import wikis
from tests.mirror import Mirror

# Keep the tests' runs out of the user's own Prefect database and server.
_PREFECT_HOME = tempfile.TemporaryDirectory()
os.environ["PREFECT_HOME"] = _PREFECT_HOME.name
os.environ.pop("PREFECT_API_URL", None)
# Idle threads of torch would spin, and take the cores from the other worker.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# A script's background job ignores these, and so would every command that a test starts and then
# signals. A handler that does nothing is not inherited.
for _number in (signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda number, frame: None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


def pytest_make_parametrize_id(val, argname):
    """xdist's workers must agree on ids, and a file's bytes can hold the time, as gzip's do."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the shared data is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tests.tiny import write_encoder

    words = "is a bird that flies and sings, a tree with leaves, a river that flows to the sea"
    return str(write_encoder(tmp_path_factory.mktemp("encoder"), [words] * 3))


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory, tiny_encoder):
    from tests.tiny import write_base

    return str(write_base(tmp_path_factory.mktemp("base"), tiny_encoder))


@pytest.fixture
def mirror():
    with Mirror() as mirror:
        yield mirror


@pytest.fixture(scope="session")
def prefect_api():
    """One real Prefect server for all tests, used as if PREFECT_API_URL named it."""
    from wikityper.flows.session import Session

    with Session() as session, session.connected():
        yield


@pytest.fixture
def wikityper(prefect_api, capfd):
    """Runs a command in this process, checks its exit status, and gives what it printed."""
    from wikityper.app.cli import execute

    def run(*arguments, status=0):
        capfd.readouterr()
        code = execute([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        assert code == status, printed.err
        return printed

    return run


def write_inputs(folder, encoder, base):
    """The options of a run on 300 pages: 150 with training labels and 50 with test labels."""
    wikis.write_dump(folder / "dumps", map(wikis.page, range(1, 301)))
    (folder / "taxonomy.tsv").write_text(wikis.TAXONOMY)
    return [
        *("--dump", folder / "dumps"),
        *("--labels", wikis.write_labels(folder / "train.tsv", range(1, 151))),
        *("--test-labels", wikis.write_labels(folder / "test.tsv", range(151, 201))),
        *("--taxonomy", folder / "taxonomy.tsv"),
        *("--set", f"base.model={base}"),
        *("--set", f"text.model={encoder}"),
    ]


@pytest.fixture
def inputs(tmp_path, tiny_encoder, tiny_base):
    return write_inputs(tmp_path, tiny_encoder, tiny_base)


@pytest.fixture(scope="session")
def first_runs():
    return {}


@pytest.fixture
def after_run(wikityper, first_runs, tmp_path, tmp_path_factory, tiny_encoder, tiny_base):
    """Gives a workspace that has had a run on the usual inputs, with any further options.

    Each such run is made once, so call this before patching anything. The test gets its own copy,
    with the input files in `tmp_path`, and must not ask for `inputs` too.
    """
    name = "w{s} 1"

    def copy(*options):
        if options not in first_runs:
            folder = tmp_path_factory.mktemp("first-run")
            usual = write_inputs(folder, tiny_encoder, tiny_base)
            wikityper("run", folder / name, *usual, *options)
            first_runs[options] = folder
        shutil.copytree(first_runs[options], tmp_path, dirs_exist_ok=True)
        saved = tmp_path / name / "wikityper.toml"
        saved.write_text(saved.read_text().replace(str(first_runs[options]), str(tmp_path)))
        return tmp_path / name

    return copy
