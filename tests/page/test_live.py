"""The page of a real daemon, in Chromium."""

import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.page.browser import PHONE, fits_its_width, painted
from tests.page.traffic import BROKEN, CLASSES, MODEL, ORDINARY, RARE, SEGMENT, STORM, lines, records, send
from tests.support.daemon import Daemon
from tests.support.servers import free_port, wait_for


def test_it_follows_a_shift_from_before_the_first_window_to_its_end(page, daemon_with):
    with daemon_with(segment_by="region") as daemon:
        page.goto(daemon.url)
        sentence = page.locator("#sentence")
        expect(sentence).to_have_text("No window has closed yet, so there is no estimate.")

        send(daemon, records(ORDINARY, 12, hour=0, region="calm"))
        expect(page.locator("#axis-note")).to_contain_text("to 11:59 UTC")
        expect(sentence).to_have_text("No class has shifted from its baseline.")

        send(daemon, records(STORM, 3, hour=12, region=SEGMENT))
        expect(page.locator("#axis-note")).to_contain_text("to 14:59 UTC")
        told = rf"{re.escape(RARE)} is at (49|50|51)%.*, baseline 10%, since 8 March 2024 12:00 UTC\."
        expect(sentence).to_have_text(re.compile(told))
        expect(page).to_have_title("Shifted · driftwatch")
        expect(page.locator("#streams .badge")).to_have_text(["Shifted", "Shifted", "No shift"])
        expect(page.locator("#headline")).to_contain_text(f"Carried by 1 of 2 segments: {SEGMENT} at ")
        assert 0.15 < painted(page.locator("figure").first, "shift-area") < 0.22

        page.get_by_role("link", name=SEGMENT).click()
        expect(page.locator("#headline h2")).to_have_text(f"{MODEL} / {SEGMENT}")
        expect(page.locator("#axis-note")).to_contain_text("12:00 to 14:59 UTC")
        expect(page.locator("figure h3")).to_have_text(CLASSES[::-1])
        assert page.locator("img, b, i:not(.legend i)").count() == 0
        page.set_viewport_size(PHONE)
        wait_for(lambda: fits_its_width(page))

        page.go_back()
        send(daemon, records(ORDINARY, 8, hour=15, region="calm"))
        expect(sentence).to_have_text("No class has shifted from its baseline.")
        expect(page.locator("#episodes li")).to_have_count(1)
        expect(page.locator("#headline")).to_contain_text(f"Earlier: {RARE} reached")
        expect(page.locator("#streams .badge")).to_have_text(["No shift", "No shift", "Quiet"])


def test_a_quiet_stream_and_then_a_dead_daemon_do_not_look_well(page, daemon_with):
    with daemon_with(max_wait="1s") as daemon:
        send(daemon, records(ORDINARY, 2))
        page.goto(daemon.url)
        expect(page.locator("#headline .badge")).to_have_text("Stale")
        expect(page.locator("#sentence")).to_contain_text("No window has closed for")
        expect(page.locator("#history")).to_have_css("filter", "grayscale(1)")
    expect(page.get_by_role("alert")).to_contain_text("The daemon does not answer")
    expect(page.locator("#streams .badge")).to_have_text("Unknown")


def test_faults_of_the_monitor_are_in_view(page, daemon_with, tmp_path):
    closed = f"redis://127.0.0.1:{free_port()}/predictions"
    with daemon_with({"web": "http", "<b>queue</b>": closed}) as daemon:
        send(daemon, records(STORM, 2, hour=0) + [BROKEN] * 1000)
        (tmp_path / "config.yml").write_text("models: 7")
        daemon.reload()
        page.goto(daemon.url)
        problems = page.get_by_role("alert")
        expect(problems).to_contain_text("Source <b>queue</b> is down")
        expect(problems).to_contain_text("50% of recent records were dropped")
        expect(problems).to_contain_text("The new config was refused")
        expect(page.locator("#health")).to_contain_text("1,000 dropped")
        expect(page.locator("#headline .badge")).to_have_text(["Unknown", "Shifted"])
        expect(page.locator("#headline")).to_contain_text(" was at ")
        expect(page).to_have_title("Problem · driftwatch")
        page.get_by_role("link", name="What to do").click()
        expect(page.locator(":target")).to_have_text("Source down")


def test_it_works_behind_a_path_prefix_and_recovers_when_the_proxy_does(page, daemon_with):
    with daemon_with() as daemon:
        send(daemon, records(ORDINARY, 2))
        prefix = f"{daemon.url}/tools/driftwatch/"

        def proxy(route):
            assert route.request.url.startswith(prefix)
            route.fulfill(response=route.fetch(url=route.request.url.replace(prefix, f"{daemon.url}/")))

        page.route("**/*", proxy)
        page.goto(prefix)
        expect(page.locator("canvas")).to_have_count(2)
        page.route("**/api/*", lambda route: route.fulfill(status=502))
        expect(page.get_by_role("alert")).to_contain_text("HTTP 502")
        page.unroute("**/api/*")
        expect(page.locator("#headline .badge")).to_have_text("No shift")
        page.unroute_all(behavior="ignoreErrors")


def test_old_records_are_not_taken_for_now(page, daemon_with):
    with daemon_with(max_event_age="1d") as daemon:
        send(daemon, records(ORDINARY, 2, hour=0))
        page.goto(daemon.url)
        expect(page.locator("#headline .badge")).to_have_text("Catching up")


def test_the_address_keeps_its_view_as_the_worst_changes_and_says_when_that_is_gone(page, daemon_with):
    with daemon_with(segment_by="region", history=30) as daemon:
        send(daemon, records(ORDINARY, 12, hour=0, region="calm"))
        page.goto(daemon.url)
        note = page.locator("#axis-note")
        expect(note).to_contain_text("Showing 12 windows")
        plain = page.url
        page.locator(".plot").first.press("Home")
        page.keyboard.press("+")
        expect(note).to_have_text("Zoomed in on 4 windows: 8 March 2024 00:00 to 03:59 UTC.")
        zoomed = page.url

        send(
            daemon, records(STORM, 1, hour=12, region=SEGMENT) + records(ORDINARY, 8, hour=13, region="calm")
        )
        expect(page.locator("#streams .name").first).to_have_text(f"{MODEL} / {SEGMENT}")
        for address, shown in (
            (plain, "Showing 21 windows"),
            (zoomed, "4 windows: 8 March 2024 00:00 to 03:59"),
        ):
            page.goto("about:blank")
            page.goto(address)
            expect(note).to_contain_text(shown)
            expect(page.locator("#headline h2")).to_have_text(MODEL)

        send(daemon, records(ORDINARY, 40, hour=21, region="calm"))
        expect(page.locator("#address-notice")).to_contain_text("00:00 to 03:59 UTC) are gone")


def test_a_link_to_an_expired_or_mistyped_segment_says_so(page, daemon_with):
    with daemon_with(segment_by="region", segment_expiry="1s") as daemon:
        send(daemon, records(STORM, 2, hour=0, region="north"))
        daemon.wait_for_metric("windows_total", None, segment="north")
        sentence, model = page.locator("#sentence"), urlencode({"model": MODEL})
        page.goto(f"{daemon.url}/#{model}&segment=north")
        expect(sentence).to_contain_text("This segment is no longer monitored")
        expect(page.locator("#headline .badge")).to_have_text("Gone")
        expect(page.locator("#axis-note")).to_contain_text("2 windows: 8 March 2024 00:00 to 01:59 UTC")
        page.goto(f"{daemon.url}/#{model}&segment=nroth")
        expect(sentence).to_contain_text("There is no such segment")
        expect(page.locator("#history")).to_be_hidden()
        page.goto(f"{daemon.url}/#model=shop")
        expect(sentence).to_contain_text("No model of this name is monitored")


def test_history_outlasts_a_new_baseline_and_waiting_records_a_restart(page, daemon_with):
    with daemon_with() as daemon:
        send(daemon, records(ORDINARY, 1, hour=0)[:400])
        daemon.stop()
        daemon.start()
        page.goto(daemon.url)
        expect(page.locator("#headline")).to_contain_text("400 records so far")
        send(daemon, records(ORDINARY, 1, hour=0)[400:] + records(ORDINARY, 2, hour=1))
        expect(page.locator("#headline .badge")).to_have_text("No shift")

        daemon_with(baseline=dict(zip(CLASSES, [0.89, 0.11], strict=True)))
        daemon.reload()
        expect(page.locator("#sentence")).to_contain_text("No window has closed since the reference")
        expect(page.locator("#axis-note")).to_contain_text("Showing 3 windows")
        send(daemon, records(ORDINARY, 1, hour=3))
        expect(page.locator("#axis-note")).to_contain_text("Showing 4 windows")
        expect(page.locator("#events li")).to_have_text(
            re.compile("New (baseline|reference), 8 March 2024 03:00")
        )


def test_late_labels_show_at_the_next_poll_with_the_error_so_far(unhurried_page, daemon_with):
    page = unhurried_page
    rows = [row | {"id": f"order {index}"} for index, row in enumerate(records(ORDINARY, 2, hour=0))]
    labels = [{"id": row["id"], "label": row.pop("label")} for row in rows]
    with daemon_with() as daemon:
        send(daemon, rows)
        page.goto(daemon.url)
        expect(page.locator("canvas")).to_have_count(2)
        expect(page.locator("#labels")).to_be_hidden()
        daemon.post("/v1/labels", lines(labels).encode())
        wait_for(lambda: daemon.reports()[-1]["actual"])
        # Counted in polls, since seconds mean little on a busy machine.
        for _ in range(3):
            page.wait_for_event("response", lambda response: "api/stream" in response.url)
        assert "true 10%" in page.locator("figcaption").first.inner_text()
        expect(page.locator("#labels")).to_contain_text("over 2 labelled windows")
        expect(page.locator("#labels li", has_text="MLPE")).to_contain_text("0.00 points")


def test_by_keyboard_the_focus_stays_and_a_window_can_be_read(page, daemon_with):
    with daemon_with(segment_by="region") as daemon:
        send(
            daemon,
            [row for hour, region in enumerate("abc") for row in records(ORDINARY, hour=hour, region=region)],
        )
        page.goto(daemon.url)
        link = page.get_by_role("link", name="/ c")
        link.focus()
        send(daemon, records(STORM, 2, hour=3, region="c"))
        expect(page.locator("#streams .name")).to_have_text(
            [MODEL, *(f"{MODEL} / {region}" for region in "cab")]
        )
        expect(link).to_be_focused()

        chart, caption = page.locator(".plot").first, page.locator("figcaption").first
        chart.focus()
        for key in ("Home", "ArrowRight"):
            page.keyboard.press(key)
        send(daemon, records(STORM, 1, hour=5, region="c"))
        expect(page.locator("#axis-note")).to_contain_text("Showing 6 windows")
        expect(chart).to_be_focused()
        expect(caption).to_contain_text("8 March 2024 01:00 to 01:59 UTC")
        expect(caption).to_contain_text("true 10%")


def test_the_demos_storm_is_in_the_headline_a_minute_later(page):
    # At the default pace, the feed reaches the end of April 100 seconds after it starts.
    with Daemon("demo", "--pace", 20_000, "--until", "2013-04-30") as demo:
        page.goto(demo.url)
        expect(page.locator("#axis-note")).to_contain_text(re.compile("2[89] April 2013"))
        recalled = page.locator("#headline .recalled").first
        expect(recalled).to_contain_text(re.compile("very_late reached [45].*[78] March 2013"))
        expect(recalled).to_be_in_viewport()
