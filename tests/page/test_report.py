"""The file that `replay --report` writes, opened in Chromium."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from driftwatch.cli.demo import DATA
from tests.page.browser import (
    PHONE,
    columns_with,
    fits_its_width,
    left_of,
    lines_on,
    painted,
    printed,
    thickness,
    words,
)
from tests.page.replays import replay, report_of
from tests.page.traffic import (
    BROKEN,
    CLASSES,
    ORDINARY,
    RARE,
    SEGMENT,
    STORM,
    WINDOW,
    long_stream,
    records,
    reference,
    undecided,
)
from tests.support.servers import wait_for

TEN = ["cat", "ship", *(f"class {number}" for number in range(8))]
EVEN = [0.1] * 10
A4_PIXELS = 794


@pytest.fixture(scope="module")
def storm(tmp_path_factory):
    """Forty hours, with a storm in one segment from 12:00 to 16:00, and some bad records."""
    rows = records(ORDINARY, 12, hour=0, region="calm") + records(STORM, 4, hour=12, region=SEGMENT)
    rows += records(ORDINARY, 24, hour=16, region="calm") + [BROKEN] * 7
    return replay(tmp_path_factory.mktemp("storm"), rows, "--segment-by", "region")


def test_it_tells_of_the_largest_shift_though_the_stream_ends_calm(page, storm):
    page.goto(storm + "#model=default")
    told = rf"{re.escape(RARE)} reached (49|50|51)% .*baseline 10%, in the shift of 8 March 2024 12:00 to "
    expect(page.locator("#sentence")).to_have_text(re.compile(told))
    expect(page.locator("#shifts")).to_contain_text(f"Carried by {SEGMENT}.")
    expect(page.locator("#health")).to_contain_text("20,000 used")
    expect(page.locator("#health")).to_contain_text("7 dropped")


def test_names_stay_text_and_segments_are_listed_worst_first(page, storm):
    page.goto(storm)
    expect(page.locator("#subtitle")).to_contain_text("<i>stream.jsonl")
    expect(page.locator("figure h3")).to_have_text(CLASSES[::-1])
    expect(page.locator("#streams .badge")).to_have_text(["Shifted", "Shifted", "No shift"])
    page.get_by_role("link", name="calm").click()
    expect(page.locator("#sentence")).to_have_text("No class shifted from its baseline.")
    page.get_by_role("link", name=SEGMENT).click()
    page.reload()
    expect(page.locator("#headline h2")).to_have_text(f"default / {SEGMENT}")
    assert page.locator("img, b").count() == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_chart_has_every_layer_in_the_readers_scheme(page, storm, scheme):
    page.goto(storm + "#model=default")
    figure = page.locator("figure").first
    page.emulate_media(color_scheme=scheme)
    wait_for(lambda: painted(figure, "estimate") > 0.5)
    assert painted(figure, "band") > 0.5
    assert painted(figure, "actual") > 0.03
    assert 0.08 < painted(figure, "shift-area") < 0.16
    assert painted(figure, "misfit") == 0


def test_pointing_reads_a_window_and_zooming_widens_it(page, storm):
    page.goto(storm + "#model=default")
    figure = page.locator("figure").first
    area = figure.locator(".u-over").bounding_box()

    def point_at(hour):
        page.mouse.move(area["x"] + area["width"] * hour / 40, area["y"] + 40, steps=3)

    point_at(13.5)
    for caption in page.locator("figcaption").all():
        expect(caption).to_contain_text("8 March 2024 13:00 to 13:59 UTC")
        expect(caption).to_contain_text("true 50%")
    page.mouse.down()
    point_at(15)
    page.mouse.up()
    wait_for(lambda: painted(figure, "shift-area") > 0.85)
    page.get_by_role("button", name="Show all windows").click()
    wait_for(lambda: painted(figure, "shift-area") < 0.16)
    page.locator("#episodes button").first.click()
    wait_for(lambda: 0.2 < painted(figure, "shift-area") < 0.4)


def test_it_fits_a_phone(page, storm):
    page.goto(storm)
    page.set_viewport_size(PHONE)
    wait_for(lambda: page.locator("canvas").first.bounding_box()["width"] < PHONE["width"])
    assert fits_its_width(page)


@pytest.mark.parametrize("hours", [[None] * 3, [5, 2, 2]], ids=["no times", "times out of order"])
def test_windows_are_numbered_where_time_cannot_order_them(page, tmp_path, hours):
    page.goto(replay(tmp_path, [row for hour in hours for row in records(ORDINARY, hour=hour)]))
    expect(page.locator("#axis-note")).to_contain_text("by window number")
    wait_for(lambda: painted(page.locator("figure").first, "estimate") > 0.4)


def test_misfit_is_said_and_marked(page, tmp_path):
    page.goto(replay(tmp_path, undecided(4)))
    expect(page.locator("#headline")).to_contain_text("4 of 4 windows cannot be trusted")
    wait_for(lambda: painted(page.locator("figure").first, "misfit") > 0.8)


@pytest.mark.parametrize(
    ("rows", "state", "why"),
    [
        (records(STORM)[:3], "Too few records", "Every window is too small to judge."),
        (records([0.8, 0.2])[:40], "Too few records", "40 records cannot rule out a shift"),
        (records(ORDINARY) + [BROKEN] * 4500, "Unknown", "90% of its records were dropped"),
        (
            records(ORDINARY, 6) + undecided(6),
            "Unreliable",
            "6 of 12 windows cannot be trusted (windows 6 to 11)",
        ),
    ],
    ids=["3 records", "40 records", "mostly dropped", "second half misfit"],
)
def test_what_was_not_judged_is_not_called_calm(page, tmp_path, rows, state, why):
    page.goto(replay(tmp_path, rows))
    expect(page.locator("#headline .badge").last).to_have_text(state)
    expect(page.locator("#headline")).to_contain_text(why)


def test_a_small_segment_that_lost_its_records_is_not_called_calm(page, tmp_path):
    rows = records(ORDINARY, 20, region="big") + records(ORDINARY, region="small")[:25]
    rows += [BROKEN | {"region": "small"}] * 475 + [BROKEN | {"region": "lost"}] * 20
    page.goto(replay(tmp_path, rows, "--segment-by", "region"))
    expect(page.locator("#headline h2")).to_have_text("default / small")
    expect(page.locator("#sentence")).to_contain_text("95% of its records were dropped")
    expect(page.locator("#streams .badge")).to_have_text(
        ["Unknown", "Too few records", "No shift", "No shift"]
    )
    expect(page.get_by_role("alert")).to_contain_text("All 20 records of the segment lost were dropped")


def test_each_class_has_its_own_shift_with_its_own_dates(page, tmp_path):
    cats, ships = [0.46] + [0.06] * 9, [0.06, 0.46] + [0.06] * 8
    stream = long_stream(tmp_path / "s.parquet", [(EVEN, 2), (cats, 10), (ships, 10)], WINDOW, TEN)
    page.goto(report_of(tmp_path, stream, reference(tmp_path, EVEN, classes=TEN), "--window", WINDOW))
    page.get_by_role("button", name="By date").click()
    expect(page.locator("#shifts li")).to_have_text(
        [
            re.compile("ship reached 4.*8 March 2024 12:00 to 21:59 UTC, 10 windows"),
            re.compile("cat reached 4.*8 March 2024 02:00 to 11:59 UTC, 10 windows"),
        ]
    )


def test_all_of_many_shifts_can_be_listed_by_size_or_date(page, tmp_path):
    storms = [[0.8 - 0.02 * (number * 7 % 20), 0.2 + 0.02 * (number * 7 % 20)] for number in range(20)]
    stream = long_stream(
        tmp_path / "s.parquet", [each for storm in storms for each in ((storm, 1), (ORDINARY, 5))], WINDOW
    )
    # A storm every six hours would be learnt as a cycle.
    page.goto(report_of(tmp_path, stream, reference(tmp_path), "--window", WINDOW, "--cycle", "none"))
    rows = page.locator("#shifts li")

    def peaks():
        return [int(re.search(r"reached (\d+)%", row)[1]) for row in rows.all_inner_texts()]

    expect(rows).to_have_count(10)
    page.get_by_role("button", name="Show all 20 shifts").click()
    assert peaks() == pytest.approx(range(58, 19, -2), abs=1)
    page.get_by_role("button", name="By date").click()
    page.reload()
    assert peaks() == pytest.approx([100 * share for _, share in reversed(storms)], abs=1)


def test_a_rare_class_that_halves_is_named_and_not_its_mirror(page, tmp_path):
    usual, halved = [0.98, 0.02], [0.99, 0.01]
    known = long_stream(tmp_path / "r.parquet", [(usual, 1)], 20_000, ["normal", "fraud"])
    stream = long_stream(tmp_path / "s.parquet", [(usual, 2), (halved, 4)], 5000, ["normal", "fraud"])
    page.goto(report_of(tmp_path, stream, known, "--window", 5000))
    expect(page.locator("#sentence")).to_have_text(re.compile(r"fraud fell to (0\.9|1\.0).*baseline 2%"))
    expect(page.locator("#shifts li")).to_have_count(1)
    expect(page.locator("figcaption strong").last).to_have_text(
        re.compile(r"99\.(0|00)% \(9\d\.\d+ to 99\.\d+\)")
    )


@pytest.mark.parametrize("hours", [6, 30 * 24])
@pytest.mark.parametrize("window", ["1h", WINDOW, WINDOW + 20], ids=["by time", "by count", "open meanwhile"])
def test_the_line_and_the_shading_break_where_records_stop(page, tmp_path, hours, window):
    rows = records(ORDINARY, 12, hour=0) + records(STORM, 12, hour=12 + hours)
    page.goto(replay(tmp_path, rows, "--window", window))
    expect(page.locator("#axis-note")).to_contain_text(
        re.compile(f"Break in the records: ({hours} hours|30 days)")
    )
    figure = page.locator("figure").first
    line = wait_for(lambda: columns_with(figure, "estimate"))
    assert [place for place in line + columns_with(figure, "band") if 0.47 < place < 0.5] == []
    assert (min(line), max(line)) == pytest.approx((0, 1), abs=0.05)
    assert min(columns_with(figure, "shift-area")) > (0.57 if hours == 6 else 0.5)


def test_five_thousand_windows_make_a_line_and_a_short_shift_still_shows(page, tmp_path):
    stream = long_stream(
        tmp_path / "s.parquet", [(ORDINARY, 2500), ([0.2, 0.8], 1), (ORDINARY, 2499)], 50, skill=2
    )
    page.goto(report_of(tmp_path, stream, reference(tmp_path, skill=2), "--window", 50))
    figure = page.locator("figure").first
    wait_for(lambda: painted(figure, "estimate") > 0.7)
    assert thickness(figure, "estimate") < 4
    page.locator("#shifts button").first.click()
    assert wait_for(lambda: painted(figure, "shift-area")) > 0.05


def test_fast_traffic_is_dated_to_the_second(page, tmp_path):
    page.goto(replay(tmp_path, records(STORM, 3, hour=0, hours=10 / 3600)))
    expect(page.locator("#sentence")).to_contain_text("8 March 2024 00:00:00 to 00:00:29 UTC")
    expect(page.locator("figcaption").first).to_contain_text("00:00:20 to 00:00:29 UTC")


def test_a_name_written_right_to_left_keeps_its_side_of_the_figure(page, tmp_path):
    classes = ["ok", "הונאה"]
    page.goto(
        replay(
            tmp_path,
            records(STORM, 2, classes=classes, region="חיפה"),
            "--segment-by",
            "region",
            classes=classes,
        )
    )
    for place in ("figcaption", "#sentence", "#shifts li"):
        assert left_of(page.locator(place).first, classes[1]) < left_of(page.locator(place).first, "%")


def test_a_log_that_is_newest_first_has_its_dates_in_order(page, tmp_path):
    page.goto(replay(tmp_path, (records(ORDINARY, 4, hour=0) + records(STORM, 4, hour=4))[::-1]))
    expect(page.locator("#sentence")).to_contain_text(re.compile("8 March 2024 0[34]:00 to 07:59 UTC"))
    expect(page.locator("#axis-note")).to_contain_text("8 March 2024 00:00 to 07:59 UTC")


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        (["--segment-by", "region", "--max-segments", 1], "500 records count only in the whole"),
        (["--segment-by", "regoin"], "No record has the field 'regoin'"),
    ],
)
def test_the_summarys_warnings_are_in_the_report(page, tmp_path, options, warning):
    page.goto(replay(tmp_path, records(ORDINARY, region="a") + records(ORDINARY, region="b"), *options))
    expect(page.get_by_role("alert")).to_contain_text(warning)


def test_the_report_is_written_though_the_output_goes_to_head(page, tmp_path):
    stream = long_stream(tmp_path / "s.parquet", [(ORDINARY, 400)], 50)
    command = [sys.executable, "-m", "driftwatch", "replay", stream, "--reference", reference(tmp_path)]
    command += ["--window", "50", "--format", "jsonl", "--report", tmp_path / "r.html"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
    assert process.returncode == 0
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#axis-note")).to_contain_text("Showing 400 windows")


def test_a_year_of_hours_prints_whole(page, tmp_path):
    stream, known = DATA / "stream.parquet", DATA / "reference.parquet"
    page.goto(report_of(tmp_path, stream, known, "--window", "1h") + "#model=default")
    page.emulate_media(color_scheme="dark")
    last_window = page.locator("figcaption .when").first.inner_text().split(" · ")[0]
    shifts = int(
        re.search(r"of ([\d,]+) shifts", page.locator("#shifts-title").inner_text())[1].replace(",", "")
    )
    sheets = printed(page)
    text = " ".join(map(words, sheets))
    assert "January 2014" in last_window
    assert text.count(last_window) >= 3
    assert len(re.findall(r"UTC, \d+ windows?\b", text)) == shifts
    assert sum(len(lines_on(sheet)) for sheet in sheets) == 3
    for sheet in sheets:
        assert len(lines_on(sheet)) == words(sheet).count(" · predicted ")
    # Each line is as long as the chart that was drawn for paper, so none of it was cut off.
    page.emulate_media(media="print")
    width = page.locator(".u-over").first.bounding_box()["width"] / A4_PIXELS
    assert [right - left for left, right in lines_on(sheets[0])] == pytest.approx([width] * 3, abs=0.01)


def test_every_segment_is_printed_with_its_chart(page, tmp_path):
    regions = [f"region {letter}" for letter in "abcdefghijklmnopq"]
    rows = [row for hour, region in enumerate(regions) for row in records(ORDINARY, hour=hour, region=region)]
    page.goto(replay(tmp_path, rows, "--segment-by", "region"))
    sheets = printed(page)
    assert all(" ".join(map(words, sheets)).count(region) == 2 for region in regions)
    assert [len(lines_on(sheet)) for sheet in sheets] == [
        words(sheet).count(" · predicted ") for sheet in sheets
    ]
    assert sum(len(lines_on(sheet)) for sheet in sheets) == 2 + 17
    expect(page.locator("figure")).to_have_count(2)


def test_a_hundred_classes_over_two_thousand_windows_fit_a_mail(page, tmp_path):
    classes, even = [f"class {number}" for number in range(100)], [0.01] * 100
    known = long_stream(tmp_path / "r.parquet", [(even, 1)], 5000, classes)
    # Windows that repeat are far quicker to estimate, and take the same room, since nothing is compressed.
    stream = long_stream(tmp_path / "s.parquet", [(even, 5)], 100, classes, repeats=400)
    page.goto(report_of(tmp_path, stream, known, "--window", 100, "--cycle", "none"))
    expect(page.locator("#axis-note")).to_contain_text("Showing 2,000 windows")
    assert (tmp_path / "report.html").stat().st_size < 6e6


def test_of_a_hundred_classes_the_shifted_one_comes_first(page, tmp_path):
    classes, even = [f"class {number}" for number in range(100)], [0.01] * 100
    skewed = [0.008] * 77 + [0.208] + [0.008] * 22
    rows = records(even, 2, classes=classes) + records(skewed, 3, classes=classes)
    page.goto(replay(tmp_path, rows, shares=even, classes=classes))
    expect(page.locator("#sentence")).to_contain_text("class 77 reached")
    expect(page.locator("figure h3").first).to_have_text("class 77")
    expect(page.locator("figure")).to_have_count(12)
    page.get_by_role("button", name="Show all 100 classes").click()
    expect(page.locator("canvas")).to_have_count(100)
    page.get_by_label("Find a class").fill("ss 42")
    expect(page.locator("figure h3")).to_have_text(["class 42"])


def test_a_shift_picked_from_the_list_brings_its_class_and_figures_into_view_and_the_address(page, tmp_path):
    classes, even = [f"class {number}" for number in range(20)], [0.05] * 20
    raised = [[0.04] * index + [0.24] + [0.04] * (19 - index) for index in range(5, 20)]
    stretches = [each for shares in raised for each in ((shares, 1), (even, 3))]
    stream = long_stream(tmp_path / "s.parquet", stretches, WINDOW, classes)
    page.goto(report_of(tmp_path, stream, reference(tmp_path, even, classes=classes), "--window", WINDOW))
    page.get_by_role("button", name="Show all 15 shifts").click()
    page.locator("#shifts button", has_text="class 18 reached").click()
    caption = page.locator("figcaption").first
    expect(caption).to_be_in_viewport()
    for _ in ("picked", "opened anew"):
        page.mouse.move(0, 0)
        expect(caption).to_contain_text(re.compile("class 18.*true 24%.*10 March 2024 04:00 to 04:59 UTC"))
        expect(page.locator("#axis-note")).to_contain_text("Zoomed in")
        page.reload()
    page.goto(page.url.replace("model=default", "model=default&segment=nowhere"))
    expect(page.locator("#sentence")).to_have_text("This report has no such model or segment.")
