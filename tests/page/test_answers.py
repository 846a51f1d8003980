"""The page and the report on a cycle, versions, an accepted level, the audit, and what cannot be judged."""

import csv
import re
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import expect

from tests.page.browser import painted
from tests.page.replays import replay, report_of
from tests.page.traffic import (
    BROKEN,
    CLASSES,
    MODEL,
    ORDINARY,
    RARE,
    STORM,
    WINDOW,
    lines,
    long_stream,
    records,
    reference,
    send,
    write,
)
from tests.support.servers import wait_for


def test_a_daily_cycle_is_the_line_to_compare_with(page, tmp_path):
    day = [([0.7, 0.3], 6), (ORDINARY, 18)]
    known = long_stream(tmp_path / "r.parquet", day * 7, 200)
    page.goto(report_of(tmp_path, long_stream(tmp_path / "s.parquet", day * 2, 200), known, "--window", "1h"))
    expect(page.locator("#sentence")).to_have_text("No class shifted from its expected share.")
    expect(page.locator("#headline")).to_contain_text("The expected shares follow the time of day.")
    expect(page.locator("#expected-name")).to_have_text("Expected")
    for window, share in ((27, "(2[6-9]|3[0-3])"), (39, r"(9\.\d|1[012])")):
        page.goto(f"{page.url.split('&')[0]}&window={window}")
        expect(page.locator("figcaption").first).to_contain_text(re.compile(f"expected {share}%"))


def test_a_rollout_is_marked_and_a_version_without_a_reference_is_never_green(page, daemon_with, tmp_path):
    by_version = {
        "v1": reference(tmp_path),
        "v2": write(tmp_path / "v2.jsonl", records(ORDINARY, 8, skill=3)),
    }

    def served(shares, hour, **parts):
        rows = []
        for build, size in parts.items():
            rows += records(shares, hour=hour, skill=4 if build == "v1" else 3, build=build)[:size]
        return rows

    with daemon_with(version_by="build", reference=by_version) as daemon:
        page.goto(daemon.url)
        headline, sentence = page.locator("#headline"), page.locator("#sentence")
        send(daemon, served(ORDINARY, 0, v1=500) + served(STORM, 1, v1=400, v2=100))
        expect(headline).to_contain_text(
            re.compile(r"by version: v1 [45]\d% \(400 records\); v2 [456]\d% \(100")
        )

        send(daemon, served(ORDINARY, 2, v2=500) + served(ORDINARY, 3, v2=450, v3=50))
        left_out = "10% of the records come from a version with no reference: v3. They are left out."
        expect(headline.locator(".warning")).to_have_text(left_out)
        expect(page.locator("#events li")).to_have_text(
            [
                "First records of version v2, 8 March 2024 01:00 UTC",
                "Version v2 took over, 8 March 2024 02:00 UTC",
                "First records of version v3, 8 March 2024 03:00 UTC",
            ]
        )

        send(daemon, [row for hour in range(4, 8) for row in served(STORM, hour, v3=500)])
        expect(sentence).to_have_text(
            "Not judged: 100% of the records come from a version with no reference: v3."
        )
        expect(headline.locator(".badge")).to_have_text("Unknown")
        expect(page.locator("#axis-note")).to_contain_text("Showing 8 windows")
        expect(page.locator("figcaption strong").first).to_have_text("no estimate")


def test_a_report_draws_no_estimate_where_no_version_has_a_reference(page, tmp_path):
    rows = records(ORDINARY, 4, hour=0, build="v1") + records(STORM, 4, hour=4, build="v2")
    stream = write(tmp_path / "s.jsonl", rows)
    options = "--window", WINDOW, "--version-by", "build"
    page.goto(report_of(tmp_path, stream, f"v1={reference(tmp_path)}", *options))
    expect(page.locator("#headline .badge")).to_have_text("Unknown")
    expect(page.locator("#sentence")).to_contain_text(
        "50% of the records come from a version with no reference"
    )
    assert 0.35 < wait_for(lambda: painted(page.locator("figure").first, "band")) < 0.5


def test_an_accepted_level_is_said_and_marked_until_it_is_undone(page, daemon_with):
    accept = f"/v1/accept?{urlencode({'model': MODEL})}"
    with daemon_with() as daemon:
        send(daemon, records([0.7, 0.3], 4, hour=0))
        page.goto(daemon.url)
        headline, changes = page.locator("#headline"), page.locator("#events li")
        expect(headline.locator(".warning")).to_contain_text("so from the first window")

        assert daemon.post(accept, b"")[0] == 200
        expect(page.locator("#sentence")).to_have_text("No class has shifted from its expected share.")
        expect(headline).to_contain_text("The expected shares are at the level accepted on ")
        expect(headline).to_contain_text(f"Earlier: {RARE} reached")
        send(daemon, records([0.7, 0.3], 2, hour=4))
        expect(changes).to_have_text("A new level was accepted, 8 March 2024 04:00 UTC")
        expect(page.locator("figcaption").first).to_contain_text(re.compile("expected (29|30|31)%"))

        daemon.post(f"{accept}&undo=true", b"")
        send(daemon, records([0.7, 0.3], 2, hour=6))
        expect(changes.last).to_have_text("The accepted level was undone, 8 March 2024 06:00 UTC")
        expect(headline.locator(".badge")).to_have_text("Shifted")


def test_a_segment_is_accepted_on_the_wholes_chart_and_is_quiet_once_it_stops(page, daemon_with):
    def mixed(windows, **shares):
        by_region = [records(each, windows, region=region) for region, each in shares.items()]
        return [*rows for rows in zip(*by_region, strict=True)]

    with daemon_with(segment_by="region") as daemon:
        # A backlog, read in one go, is not a long silence of either segment.
        send(daemon, mixed(10, north=[0.7, 0.3], south=ORDINARY))
        page.goto(f"{daemon.url}/#{urlencode({'model': MODEL})}")
        expect(page.locator("#streams .badge")).to_have_text(["Shifted", "Shifted", "No shift"])
        daemon.post(f"/v1/accept?{urlencode({'model': MODEL, 'segment': 'north'})}", b"")
        send(daemon, mixed(2, north=[0.7, 0.3], south=STORM))
        expect(page.locator("#events li")).to_have_text("A new level was accepted in a segment, window 20")
        expect(page.locator("#headline")).to_contain_text("Carried by 1 of 2 segments: south at ")

        send(daemon, mixed(3, north=[0.7, 0.3]))
        page.get_by_role("link", name="/ south").click()
        expect(page.locator("#headline .badge")).to_have_text("Quiet")
        expect(page.locator("#headline")).to_contain_text(f"{RARE} was at ")


def without_labels(rows):
    """The rows with ids in place of their labels, and the labels by id."""
    labels = {f"order-{index}": row.pop("label") for index, row in enumerate(rows)}
    return [row | {"id": name} for name, row in zip(labels, rows, strict=True)], labels


def test_picks_are_counted_and_once_labelled_their_windows_are_drawn(page, daemon_with):
    rows, truth = without_labels(records(ORDINARY, 4, hour=0))
    with daemon_with(audit=30) as daemon:
        send(daemon, rows[:1500])
        page.goto(daemon.url)
        labels = page.locator("#labels")
        expect(labels).to_contain_text("90 audit picks to label")
        with page.expect_download() as download:
            labels.get_by_role("link", name="CSV").click()
        picks = [row["id"] for row in csv.DictReader(download.value.path().read_text().splitlines())]
        daemon.post("/v1/labels", lines({"id": name, "label": truth[name]} for name in picks).encode())

        expect(labels).to_contain_text("over 3 audited windows")
        expect(labels).not_to_contain_text("to label")
        expect(labels.locator("li")).to_have_count(5)
        expect(page.locator("figcaption").first).to_contain_text(re.compile(r"audited \d.*30 audit labels"))
        assert painted(page.locator("figure").first, "audited") > 0
        send(daemon, rows[1500:])
        expect(page.locator("#headline")).to_contain_text("in the light of 90 earlier labels")


def test_labels_that_are_set_aside_say_why_and_raise_no_alarm(page, daemon_with):
    rows, truth = without_labels(records(ORDINARY, 8, hour=0))
    with daemon_with() as daemon:
        send(daemon, rows[:2000])
        only_rare = [name for name in list(truth)[:2000] if truth[name] == RARE]
        daemon.post("/v1/labels", lines({"id": name, "label": RARE} for name in only_rare).encode())
        send(daemon, rows[2000:])
        page.goto(daemon.url)
        expect(page.locator("#labels .warning")).to_contain_text("set aside, because they cover only some")
        expect(page).to_have_title("No shift · driftwatch")


def test_a_model_that_gives_one_score_is_not_told_as_a_shift(page, daemon_with, tmp_path):
    stuck = [{"proba": dict(zip(CLASSES, [0.999, 0.001], strict=True))}] * (3 * WINDOW)
    rows = records(ORDINARY, 3) + stuck
    with daemon_with() as daemon:
        send(daemon, rows)
        for address in (replay(tmp_path, rows), daemon.url):
            page.goto(address)
            expect(page.locator("#sentence")).to_contain_text("the model gives one score to every record")
            expect(page.locator("#headline .badge").first).to_have_text("Unreliable")


def test_traffic_too_wild_to_watch_is_not_green(page, daemon_with, tmp_path):
    swings = [([1 - share, share], 1) for share in np.random.default_rng(0).uniform(0.1, 0.9, 60).round(2)]
    known = str(long_stream(tmp_path / "r.parquet", swings, WINDOW))
    rows = records(STORM, 3)
    with daemon_with(reference=known, cycle="none") as daemon:
        send(daemon, rows)
        report = report_of(tmp_path, write(tmp_path / "s.jsonl", rows), known, "--window", WINDOW)
        for address in (report, daemon.url):
            page.goto(address)
            expect(page.locator("#headline .badge")).to_have_text("Too wild")
            expect(page.locator("#sentence")).to_contain_text("so wide that they can hide a shift of")


def test_a_class_that_is_not_watched_is_not_vouched_for(page, tmp_path):
    classes = ["ok", "fraud"]
    page.goto(
        replay(tmp_path, records(STORM, 2, classes=classes), "--alert-on", "fraud=down", classes=classes)
    )
    expect(page.locator("#sentence")).to_have_text("No watched class shifted from its baseline.")
    expect(page.locator("#headline")).to_contain_text("Alerts are only for fraud down.")


def test_late_records_are_counted_and_are_no_part_of_the_line(page, daemon_with):
    with daemon_with(window="1h") as daemon:
        send(daemon, records(ORDINARY, 6, hour=0))
        send(daemon, records(STORM, 1, hour=1))
        send(daemon, records(ORDINARY, 3, hour=6))
        wait_for(lambda: any(report["late"] for report in daemon.reports()))
        page.goto(daemon.url)
        expect(page.locator("#health li", has_text="late, and reported apart")).to_contain_text("500")
        expect(page.locator("#headline .badge")).to_have_text("No shift")
        expect(page.locator("#axis-note")).to_have_text("Showing 8 windows: 8 March 2024 00:00 to 07:59 UTC.")


def test_a_segment_whose_records_are_dropped_is_unknown_beside_a_healthy_one(page, daemon_with):
    with daemon_with(segment_by="region") as daemon:
        send(daemon, records(ORDINARY, region="small") + records(ORDINARY, region="big"))
        page.goto(daemon.url)
        expect(page.locator("#streams .badge")).to_have_text(["No shift"] * 3)
        send(daemon, [BROKEN | {"region": "small"}] * 15 + records(ORDINARY, region="big"))
        expect(page.locator("#streams .badge")).to_have_text(["Unknown", "No shift", "No shift"])
        page.get_by_role("link", name="small").click()
        expect(page.locator("#sentence")).to_contain_text("of recent records of this segment were dropped")
