import os
from pathlib import Path

import pytest
from pyarrow import fs

from wikityper.common.errors import InputError
from wikityper.store.store import Store, StoreSettings


def test_a_bucket_is_not_taken_for_a_folder():
    assert StoreSettings(path="s3://wiki/features/").path == "s3://wiki/features/"
    assert StoreSettings(path="../features").path == Path("../features")


@pytest.mark.parametrize(
    "values",
    [
        {"path": "s3://key:hush@wiki/features"},
        {"path": "s3://wiki/features?secret_key=hush"},
        {"path": "s3://wiki/../hush"},
        {"path": "gs://wiki/hush"},
        {"endpoint": "https://key:hush@127.0.0.1"},
        {"endpoint": "hush:9000"},
    ],
)
def test_other_addresses_are_refused_without_being_repeated(values):
    with pytest.raises(InputError, match="setting 'store") as caught:
        StoreSettings(**values)
    assert "hush" not in str(caught.value)


def test_credentials_are_sought_in_the_environment_only(tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY", raising=False)
    with pytest.raises(InputError, match="set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"):
        Store(StoreSettings(path="s3://wiki", endpoint="http://127.0.0.1:1"), tmp_path)


def test_ec2s_metadata_service_is_off_only_while_connecting(tmp_path, monkeypatch):
    def client(**options):
        assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
        return fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())

    (tmp_path / "on-disk").mkdir()
    monkeypatch.setattr(fs, "S3FileSystem", client)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED", raising=False)
    Store(StoreSettings(path="s3://on-disk", endpoint="http://127.0.0.1:1"), tmp_path)
    assert "AWS_EC2_METADATA_DISABLED" not in os.environ


def test_a_linked_folder_counts_as_shared(tmp_path):
    assert not Store(StoreSettings(), tmp_path / "features").shared
    assert not Store(StoreSettings(path=tmp_path / "features"), tmp_path / "features").shared
    (tmp_path / "features").symlink_to(tmp_path / "elsewhere")
    assert Store(StoreSettings(), tmp_path / "features").shared
