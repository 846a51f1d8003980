"""The objects that an s3:// URL names, as files to follow."""

import os
import shutil
import tempfile
from io import BufferedReader

from driftwatch import limits
from driftwatch.formats.lakes import s3
from driftwatch.formats.lakes.lake import files_at
from driftwatch.sources.files.storage import Entry, Listing, Storage


class Bucket(Storage):
    """An object never changes: one that is written again under its name is another."""

    poll_seconds = 10.0  # each listing is paid for
    files_are_finished = True

    def __init__(self, url: str) -> None:
        self.name = url

    def listing(self) -> tuple[Listing, list[str]]:
        """Raises while the store cannot be reached, so that nothing in it is taken to have gone."""
        try:
            found = files_at(self.name)
        except OSError as error:
            raise OSError(f"{self.name}: {error.strerror}") from None
        return {f"{each.size} {each.mtime_ns} {each.path}": Entry(*each) for each in found}, []

    def open(self, identity: str, path: str) -> BufferedReader:
        """A temporary copy, since to know a content takes many small reads."""
        with s3.open_object(path) as stored, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stored, copy, limits.CHUNK_BYTES)
            if not identity.startswith(f"{copy.tell()} "):
                raise FileNotFoundError
            copy.seek(0)
            return os.fdopen(os.dup(copy.fileno()), "rb")
