import pytest

from tests.support.model import write


@pytest.fixture
def read(replay, tmp_path):
    """Replays records, or a file's text, against a reference that is given in the same way."""

    def saved(name, content):
        if isinstance(content, list):
            return write(tmp_path / name, content)
        (tmp_path / name).write_text(content)
        return tmp_path / name

    def run(stream, reference, *options, suffix=".jsonl"):
        return replay(saved(f"s{suffix}", stream), *options, reference=saved(f"r{suffix}", reference))

    return run
