"""The storage backend for a bucket on an S3-compatible server."""

import errno
import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, unquote, urlsplit

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from hub.storage.base import StorageUnavailableError, StoredFile

_CLIENT_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=20,
    s3={"addressing_style": "path"},
    # Not every S3-compatible server supports the newer checksum algorithms.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class S3Storage:
    def __init__(self, url: str) -> None:
        """Create a client for the bucket in `url`. Without credentials in it, use the host's AWS ones."""
        parts = urlsplit(url)
        self._bucket_name, _, directory = unquote(parts.path).strip("/").partition("/")
        self._key_prefix = f"{directory}/" if directory else ""
        self._client = Session().create_client(
            "s3",
            endpoint_url=f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
            region_name=dict(parse_qsl(parts.query)).get("region", "us-east-1"),
            aws_access_key_id=parts.username and unquote(parts.username),
            aws_secret_access_key=parts.password and unquote(parts.password),
            config=_CLIENT_CONFIG,
        )

    @contextmanager
    def open_writer(self, key: str) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            self.send_request("put_object", key, Body=file)

    def open_reader(self, key: str) -> BinaryIO:
        return io.BufferedReader(_S3ObjectReader(self, self.stat(key)), 64 * 1024)

    @contextmanager
    def as_local_file(self, key: str) -> Iterator[Path]:
        with (
            tempfile.NamedTemporaryFile(suffix=Path(key).suffix) as local_copy,
            self.open_reader(key) as file,
        ):
            shutil.copyfileobj(file, local_copy)
            local_copy.flush()
            yield Path(local_copy.name)

    def stat(self, key: str) -> StoredFile:
        head = self.send_request("head_object", key)
        return StoredFile(key, head["ContentLength"], head["LastModified"].timestamp())

    def touch(self, key: str) -> None:
        self.stat(key)  # Servers return different errors for a copy of a missing object.
        source = {"Bucket": self._bucket_name, "Key": self._key_prefix + key}
        self.send_request("copy_object", key, CopySource=source, MetadataDirective="REPLACE")

    def delete(self, key: str) -> None:
        self.send_request("delete_object", key)

    def iter_files(self, prefix: str = "") -> Iterator[StoredFile]:
        paginator = self._client.get_paginator("list_objects_v2")
        with _translate_errors(prefix):
            for page in paginator.paginate(Bucket=self._bucket_name, Prefix=self._key_prefix + prefix):
                for entry in page.get("Contents", ()):
                    key = entry["Key"].removeprefix(self._key_prefix)
                    yield StoredFile(key, entry["Size"], entry["LastModified"].timestamp())

    def send_request(self, operation: str, key: str, **arguments: Any) -> Any:
        with _translate_errors(key):
            return getattr(self._client, operation)(
                Bucket=self._bucket_name, Key=self._key_prefix + key, **arguments
            )


class _S3ObjectReader(io.RawIOBase):
    """Reads by range request from the current position, so a player fetches only what it plays."""

    def __init__(self, storage: S3Storage, file_info: StoredFile) -> None:
        self._storage = storage
        self._file_info = file_info
        self._position = 0
        self._body: Any = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._file_info.size}
        position = origins[whence] + offset
        if position != self._position:
            self._close_body()
            self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file_info.size:
            return 0
        if not self._body:
            byte_range = f"bytes={self._position}-"
            response = self._storage.send_request("get_object", self._file_info.key, Range=byte_range)
            self._body = response["Body"]
        with _translate_errors(self._file_info.key):
            byte_count: int = self._body.readinto(buffer)
        self._position += byte_count
        return byte_count

    def close(self) -> None:
        self._close_body()
        super().close()

    def _close_body(self) -> None:
        if self._body:
            self._body.close()
            self._body = None


@contextmanager
def _translate_errors(key: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error.response["Error"]["Code"] in ("404", "NoSuchKey"):
            raise FileNotFoundError(errno.ENOENT, "No such file in storage", key) from None
        raise StorageUnavailableError(errno.EIO, f"The storage server refused: {error}") from None
    except BotoCoreError as error:
        raise StorageUnavailableError(errno.EIO, f"The storage server cannot be used: {error}") from None
