import json

import pytest
from playwright.sync_api import expect

from tests.page.browser import chromium
from tests.page.traffic import MODEL, WINDOW, reference
from tests.support.daemon import Daemon

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def unhurried_page(browser):
    """A script error, a breach of the content policy or a request elsewhere fails the test."""
    # Far from UTC, to show any time that is given in the reader's zone.
    context = browser.new_context(viewport={"width": 1280, "height": 900}, timezone_id="Asia/Tokyo")
    page = context.new_page()
    faults = []
    local = ("http://127.0.0.1:", "file:", "data:")
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    context.close()
    assert faults == []


@pytest.fixture
def page(unhurried_page):
    """It polls four times as often, or most of a test would be spent in waiting for that."""
    unhurried_page.add_init_script(
        "{ const wait = setTimeout; setTimeout = (action, ms, ...rest) => wait(action, ms / 4, ...rest); }"
    )
    return unhurried_page


@pytest.fixture
def daemon_with(tmp_path):
    """A daemon of one model, posted to unless it has `sources`. A second call rewrites its config."""

    def daemon_with(sources=None, history=10_000, stdin=None, command=None, **settings):
        model = {"reference": reference(tmp_path), "window": WINDOW, "max_event_age": "36500d", **settings}
        sources = {name: {"url": url, "model": MODEL} for name, url in (sources or {"web": "http"}).items()}
        config = tmp_path / "config.yml"
        config.write_text(json.dumps({"models": {MODEL: model}, "sources": sources, "history": history}))
        return Daemon(
            "run", "--config", config, "--state-dir", tmp_path / "state", stdin=stdin, command=command
        )

    return daemon_with
