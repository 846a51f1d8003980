"""Objects in S3, or in a store that speaks its API. Credentials are found as AWS's own tools find them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BufferedReader

lazy from pyarrow.fs import FileInfo, FileSelector, S3FileSystem, resolve_s3_region

from driftwatch import limits

SCHEME = "s3://"
_CONNECT_SECONDS, _REQUEST_SECONDS = 5, 30
_ACCESS = "; check the AWS credentials, which need s3:ListBucket and s3:GetObject"


def objects_at(url: str) -> list[FileInfo]:
    """The one object with this name, or all that are below it. Their paths lack the scheme."""
    path = url.removeprefix(SCHEME).rstrip("/")
    with _named_errors():
        store = _store_of(url)
        if "/" in path and not url.endswith("/") and (found := store.get_file_info(path)).is_file:
            return [found]
        below = store.get_file_info(FileSelector(path, recursive=True, allow_not_found=True))
    return [each for each in below if each.is_file]


def open_object(url: str) -> BufferedReader:
    """Only the ranges that are read are fetched."""
    with _named_errors():
        return BufferedReader(_store_of(url).open_input_file(url.removeprefix(SCHEME)), limits.CHUNK_BYTES)


def _store_of(url: str) -> S3FileSystem:
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return _connected(url.removeprefix(SCHEME).partition("/")[0], endpoint)


@cache
def _connected(bucket: str, endpoint: str | None) -> S3FileSystem:
    if os.environ.get("AWS_ACCESS_KEY_ID"):  # or AWS's library would still ask EC2 where it is running
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    # At Amazon a bucket need not be in the region that the environment names.
    region = os.environ.get("AWS_REGION") if endpoint else resolve_s3_region(bucket)
    return S3FileSystem(
        endpoint_override=endpoint,
        region=region,
        connect_timeout=_CONNECT_SECONDS,
        request_timeout=_REQUEST_SECONDS,
    )


@contextmanager
def _named_errors() -> Iterator[None]:
    """As an OSError whose `strerror` is the cause, as a disk's are."""
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(None, "no such object") from None
    except (OSError, ValueError) as error:
        cause = str(error).rpartition("AWS Error ")[2]
        is_denied = any(each in cause for each in ("ACCESS_DENIED", "SIGNATURE", "ACCESS_KEY", "status 403"))
        raise OSError(None, cause + _ACCESS * is_denied) from None
