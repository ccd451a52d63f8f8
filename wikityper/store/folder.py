"""A folder of a store, on a disk or in an S3 bucket."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from wikityper.common.environment import temporary_environment, unless_set
from wikityper.common.errors import InputError
from wikityper.common.files import atomic

S3 = "s3://"
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


@dataclass(frozen=True)
class Folder:
    """Files appear whole or not at all, and a folder that is not there is empty."""

    system: fs.FileSystem
    path: str

    @classmethod
    def on_disk(cls, path: Path) -> "Folder":
        return cls(fs.LocalFileSystem(), path.absolute().as_posix())

    @classmethod
    def in_bucket(cls, address: str, endpoint: str | None) -> "Folder":
        if not all(map(os.environ.get, _CREDENTIALS)):
            raise InputError(f"set {' and '.join(_CREDENTIALS)} to use this store", address)
        path = address.removeprefix(S3).rstrip("/")
        system = _connect(
            path,
            endpoint,
            os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1",
            *(os.environ.get(name) for name in (*_CREDENTIALS, "AWS_SESSION_TOKEN")),
        )
        return cls(system, path)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.system, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self._local else S3 + self.path

    @property
    def _local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def entries(self) -> dict[str, fs.FileInfo]:
        """Its files and folders, in the order of their names."""
        found = self.system.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return dict(sorted({info.base_name: info for info in found}.items()))

    def open(self, name: str) -> pa.NativeFile:
        return self.system.open_input_file(f"{self.path}/{name}")

    def read(self, name: str) -> pa.Buffer:
        with self.open(name) as file:
            return file.read_buffer()

    def write(self, name: str, content: bytes | pa.Buffer) -> None:
        if self._local:
            with atomic(Path(self.path, name)) as draft:
                draft.write_bytes(content)
        else:
            # One write: closing a stream commits it, even after an exception.
            with self.system.open_output_stream(f"{self.path}/{name}", compression=None) as file:
                file.write(content)

    def read_json(self, name: str, attempts: int = 3) -> Any:
        """None when the file is not there."""
        try:
            return json.loads(self.read(name).to_pybytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            if attempts > 1:  # on S3, a file replaced during the read looks damaged
                return self.read_json(name, attempts - 1)
            raise InputError(f"the file is damaged ({error})", f"{self}/{name}") from error

    def write_json(self, name: str, value: object) -> None:
        self.write(name, (json.dumps(value, ensure_ascii=False, indent=2) + "\n").encode())

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.system.delete_file(f"{self.path}/{name}")

    def remove_if_empty(self) -> None:
        if not self.entries():
            with suppress(FileNotFoundError):
                self.system.delete_dir(self.path)


@cache
def _connect(
    path: str, endpoint: str | None, region: str, key: str, secret: str, token: str | None
) -> fs.FileSystem:
    # The client would wait for EC2's metadata service, though it has credentials and a region.
    with temporary_environment(unless_set({"AWS_EC2_METADATA_DISABLED": "true"})):
        system = fs.S3FileSystem(
            access_key=key,
            secret_key=secret,
            session_token=token,
            region=region,
            endpoint_override=endpoint,
            connect_timeout=10,
            request_timeout=60,
            allow_delayed_open=True,  # a small file then takes one request
        )
    try:
        Folder(system, path).entries()
    except OSError as error:
        raise InputError(f"the store cannot be reached ({error})", S3 + path) from None
    bucket = path.partition("/")[0]
    with suppress(OSError):  # the credentials may reach only the store's part of the bucket
        if system.get_file_info(bucket).type == fs.FileType.NotFound:
            raise InputError("there is no such bucket; make it first", S3 + bucket)
    return system
