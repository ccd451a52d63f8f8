from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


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
