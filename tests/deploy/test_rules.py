"""The shipped rules under `promtool test rules`, on made-up workers."""

import json
import re
from urllib.parse import urlencode

import pytest
import yaml

from tests.deploy.tools import DEPLOY, run
from tests.support.model import MARCH
from tests.support.prometheus import RULE_FILES
from tests.support.servers import ROOT

CASES = DEPLOY / "prometheus" / "rules.test.yml"
ALERTS = {
    rule["alert"]: rule
    for path in RULE_FILES
    for group in yaml.safe_load(path.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}
MINUTES = 90
BASELINE, TOLERANCE, MARGIN = 0.1, 0.025, 0.03


def series(metric, labels, value):
    """`value` is a constant or a function of the minute. None is a scrape without the series."""
    values = [value(minute) if callable(value) else value for minute in range(MINUTES + 1)]
    matchers = ",".join(f"{name}={json.dumps(text)}" for name, text in labels.items() if text)
    return {
        "series": f"driftwatch_{metric}{{{matchers}}}",
        "values": " ".join("stale" if value is None else str(float(value)) for value in values),
    }


def worker(
    instance="a",
    *,
    share=BASELINE,
    shifted=False,
    rate=10_000,
    misfit=False,
    catching_up=False,
    away=lambda minute: False,
    last_record=MINUTES,
    stale_after=3600,
    classes=("late", "ok"),
    expected=(BASELINE, 1 - BASELINE),
    also=None,
    **labels,
):
    """One stream, fed `rate` records a minute in windows of 1,000. `share` is one class's or all."""
    stream = {"job": "driftwatch", "instance": instance, "model": "m", **labels}

    def records(minute):
        return rate * (min(minute, last_record) + 100)

    metrics = {
        "window_records": 1000,
        "windows_total": lambda minute: records(minute) // 1000,
        "windowed_records_total": lambda minute: records(minute) // 1000 * 1000,
        "last_window_timestamp_seconds": lambda minute: 60 * (records(minute) // 1000 * 1000 / rate - 100),
        "misfit_detected": misfit,
        **(also or {}),
    }
    if "segment" not in labels:
        metrics |= {"records_total": records, "catching_up": catching_up, "stale_after_seconds": stale_after}
    rows = [(metric, stream, value) for metric, value in metrics.items()]
    if "segment" not in labels:
        daemon = {name: text for name, text in stream.items() if name != "model"}
        rows.append(("page_info", daemon | {"url": f"http://{instance}"}, 1))
    shares = share if isinstance(share, tuple) else (share, 1 - share)
    for name, level, usual in zip(classes, shares, expected, strict=True):
        of_class = {
            "prevalence_ratio": level,
            "evidence_prevalence_ratio": level,
            "prevalence_lower_ratio": level - MARGIN,
            "prevalence_upper_ratio": level + MARGIN,
            "expected_prevalence_ratio": usual,
            "tolerance_ratio": TOLERANCE,
            "shift_detected": shifted,
        }
        rows += [(metric, stream | {"class": name}, value) for metric, value in of_class.items()]

    def scraped(value):
        return lambda minute: None if away(minute) else value(minute) if callable(value) else value

    return [series(metric, labels, scraped(value)) for metric, labels, value in rows]


def equals(minute, expr, value):
    sample = {"labels": "{}", "value": value}
    return "promql_expr_test", {"eval_time": f"{minute}m", "expr": expr, "exp_samples": [sample]}


def minutes_firing(expected, alert=".*"):
    """Summed over all alerts that match, so one event that raises two alerts counts double."""
    firing = f'ALERTS{{alertstate="firing", alertname=~"{alert}", alertname!="DriftwatchDown"}}'
    return equals(MINUTES, f"sum(count_over_time({firing}[1d])) or vector(0)", expected)


def merged_share(minute, expected):
    return equals(minute, 'sum(round(100 * driftwatch:prevalence:ratio{class="late"}))', expected)


def section_of(rule):
    return rule["annotations"]["runbook_url"].rpartition("}}")[2]


def says(summary, alert="DriftwatchShareShifted", minute=20, **labels):
    rule, labels = ALERTS[alert], {"model": "m", **labels}
    stream = urlencode({name: labels[name] for name in ("model", "segment") if name in labels})
    links = {"page_url": f"http://a/#{stream}", "runbook_url": f"http://a/docs/runbook.md{section_of(rule)}"}
    expected = {
        "exp_labels": {"job": "driftwatch", **rule["labels"], **labels},
        "exp_annotations": rule["annotations"] | links | {"summary": summary},
    }
    return "alert_rule_test", {"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": [expected]}


@pytest.fixture
def check(tmp_path):
    def check(inputs, *expectations):
        case = {"interval": "1m", "input_series": inputs}
        for kind, expectation in expectations:
            case.setdefault(kind, []).append(expectation)
        suite = yaml.safe_load(CASES.read_text()) | {
            "rule_files": list(map(str, RULE_FILES)),
            "tests": [case],
        }
        (tmp_path / "case.yml").write_text(json.dumps(suite))
        run("promtool", "test", "rules", tmp_path / "case.yml")

    return check


STORM = {"share": 0.4, "shifted": True}
STORM_TEXT = "late is at 40% (37 to 43), expected 10%. About 180k more cases of late an hour."
FROM_MINUTE_10 = MINUTES - 10 + 1


def test_the_shipped_cases_pass():
    run("promtool", "test", "rules", CASES)


def test_every_alert_links_to_a_section_of_the_runbook():
    headings = re.findall(r"^## (.+)", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE)
    sections = {"#" + heading.lower().replace(" ", "-") for heading in headings}
    assert set(map(section_of, ALERTS.values())) <= sections


def test_one_event_over_classes_workers_and_segments_is_one_alert(check):
    rates = {"a": 5000, "b": 3000, "c": 2000}
    streams = [
        worker(name, **STORM, rate=rates[name], **part) for name in rates for part in ({}, {"segment": "eu"})
    ]
    inputs = [
        row
        for stream in streams
        for row in stream
        if "page_info" not in row["series"] or '"a"' in row["series"]
    ]
    check(inputs, minutes_firing(FROM_MINUTE_10), says(f"m: {STORM_TEXT} Carried by eu (40%, expected 10%)."))


def test_the_page_says_since_when_and_which_segments_carry_it(check):
    since = {"shift_start_timestamp_seconds": MARCH + 9600, "shift_from_first_window": 1}
    rising = {"br": (0.6, 1000), "de": (0.5, 3000), "fr": (0.3, 1000), "it": (0.2, 1000)}
    inputs = (
        worker(**STORM, also=since)
        + worker(segment="steady")
        + worker(segment="down", share=0.04, shifted=True)
    )
    for name, (share, rate) in rising.items():
        inputs += worker(segment=name, share=share, rate=rate, shifted=True)
    text = (
        "m: late is at 40% (37 to 43), expected 10%, since 1 March 02:40 UTC. About 180k more cases of late "
        "an hour. Carried by de (50%, expected 10%), br (60%, expected 10%), fr (30%, expected 10%) and 1 "
        "more. It has been so from the first window, so suspect the reference."
    )
    check(inputs, says(text))


@pytest.mark.parametrize(
    ("shares", "text"),
    [
        ((0.05, 0.285, 0.665), "a is at 5% (2 to 8), expected 10%. About 30k fewer cases of a an hour."),
        (
            (0.4, 0.0625, 0.5375),
            "a is at 40% (37 to 43), expected 10%; b is at 6.25% (3.25 to 9.25), expected 27%. "
            "About 180k more cases of a an hour.",
        ),
        (
            (0.12, 0.264, 0.616),
            "a is at 12% (9 to 15) in the last window and 12% over several, expected 10%. "
            "About 12k more cases of a an hour.",
        ),
    ],
    ids=["the rare class falls", "one moves for its own reasons", "the last window looks ordinary"],
)
def test_classes_that_only_give_way_are_not_named(check, shares, text):
    check(worker(share=shares, shifted=True, classes="abc", expected=(0.1, 0.27, 0.63)), says(f"m: {text}"))


def version(name, part, share=None):
    labels = {"job": "driftwatch", "instance": "a", "model": "m", "version": name}
    rows = [series("version_share_ratio", labels, part), series("version_known", labels, share is not None)]
    return rows + (
        [] if share is None else [series("version_prevalence_ratio", labels | {"class": "late"}, share)]
    )


@pytest.mark.parametrize(("old", "new", "named"), [(0.1, 0.7, True), (0.4, 0.4, False)])
def test_a_version_is_named_only_if_it_alone_shows_the_shift(check, old, new, named):
    inputs = worker(**STORM) + version("v1", 0.5, old) + version("v2", 0.5, new)
    check(inputs, says(f"m: {STORM_TEXT}" + " It comes from version v2, at 70%." * named))


def test_a_version_with_no_reference_is_a_ticket_until_it_is_rolled_back(check):
    canary = version("v2", lambda minute: 0.1 * (minute < 30)) + version(
        "brief", lambda minute: 0.1 * (minute < 9)
    )
    check(
        worker() + canary,
        says("m: version v2 has no reference.", "DriftwatchVersionUnknown", version="v2"),
        minutes_firing(30 - 10 + 5),
    )


def test_overdue_labels_open_a_ticket_that_names_their_shift(check):
    problem = {"job": "driftwatch", "instance": "a", "model": "m", "reason": "overdue"}
    text = "m: labels showed a shift and then stopped, so it may go on unseen."
    check(
        [*worker(), series("labels_problem", problem, 1)],
        says(text, "DriftwatchLabelsUnusable", 60, reason="overdue"),
    )


def test_other_tickets(check):
    model = {"job": "driftwatch", "instance": "a", "model": "m"}
    check(
        [
            *worker(also={"window_blind": 1}),
            series("too_wild", model | {"class": "late"}, 1),
            series("labels_problem", model | {"reason": "unmatched"}, 1),
        ],
        says(
            "m is not being judged: most of its records are of a version with no reference.",
            "DriftwatchModelBlind",
        ),
        says("m: 1 of its classes swing too wildly to watch.", "DriftwatchTooWild", 60),
        says(
            "m: its labels cannot be used as they come (unmatched).",
            "DriftwatchLabelsUnusable",
            60,
            reason="unmatched",
        ),
    )


def test_labels_that_only_another_worker_can_match_raise_nothing(check):
    model = {"job": "driftwatch", "model": "m", "reason": "unmatched"}
    problems = [series("labels_problem", model | {"instance": name}, int(name == "a")) for name in "ab"]
    check(worker("a") + worker("b") + problems, minutes_firing(0))


def test_a_segment_that_has_gone_quiet_raises_nothing(check):
    gone = {"last_record": 3, "also": {"segment_quiet": lambda minute: minute > 3}}
    check(worker() + worker(segment="canary", **STORM, misfit=True, **gone), minutes_firing(0))


def test_a_segment_that_shifts_alone_warns_though_the_whole_flickers(check):
    whole = worker(share=0.13, shifted=lambda minute: minute % 7 == 0)
    check(
        whole + worker(segment="eu", **STORM),
        minutes_firing(FROM_MINUTE_10),
        says(f"m / eu: {STORM_TEXT}", "DriftwatchSegmentShareShifted", segment="eu"),
    )


def test_an_unreliable_shift_says_so_instead_of_alerting_twice(check):
    caveat = "The estimate is unreliable: the predictions fit no mix of the reference's classes."
    check(worker(**STORM, misfit=True), minutes_firing(FROM_MINUTE_10), says(f"m: {STORM_TEXT} {caveat}"))


def test_names_stay_text(check):
    model, name = 'a"} or {b=\\', "<b>%s {{ 1 }}`"
    check(
        worker(**STORM, model=model, classes=(name, "ok")),
        says(f"{model}: {STORM_TEXT.replace('late', name)}", model=model),
    )


def test_a_passing_shift_pages_nobody(check):
    check(worker(share=0.4, shifted=lambda minute: minute % 20 < 9), minutes_firing(0))


def test_a_restart_does_not_end_the_alert(check):
    check(worker(**STORM, away=lambda minute: 30 <= minute < 33), minutes_firing(FROM_MINUTE_10))


def test_catching_up_on_an_old_shift_pages_nobody(check):
    def backlog(minute):
        return minute < 40

    check(worker(share=0.4, shifted=backlog, misfit=backlog, catching_up=backlog), minutes_firing(0))


def test_brief_backlogs_do_not_hide_a_shift(check):
    check(worker(**STORM, catching_up=lambda minute: minute % 6 == 5), minutes_firing(FROM_MINUTE_10))


def test_backlogs_that_hide_a_shift_end_in_a_warning(check):
    check(
        worker(**STORM, catching_up=lambda minute: minute % 12 < 6),
        minutes_firing(MINUTES - 60 + 1, "DriftwatchFallingBehind"),
    )


def test_windows_that_are_scraped_a_little_late_do_not_hide_a_shift(check):
    check(worker(**STORM, rate=200, stale_after=200), minutes_firing(FROM_MINUTE_10))


def test_a_frozen_shift_gives_way_to_the_stale_alert(check):
    firing = 'count(ALERTS{alertstate="firing", alertname="%s"}) or vector(0)'
    check(
        worker(**STORM, last_record=5),
        equals(MINUTES, firing % "DriftwatchShareShifted", 0),
        equals(MINUTES, firing % "DriftwatchEstimateStale", 1),
        merged_share(MINUTES, 40),
    )


@pytest.mark.parametrize("rate", [10_000, 20], ids=["busy", "a window in 50 minutes"])
def test_workers_are_weighted_by_their_record_rate(check, rate):
    inputs = worker("a", share=0.1, rate=3 * rate) + worker("b", share=0.5, rate=rate)
    check(inputs, *(merged_share(minute, 20) for minute in (15, 37, 52, 78)))


def test_a_worker_that_leaves_or_idles_loses_its_weight(check):
    gone = worker("b", share=0.5, away=lambda minute: minute >= 20)
    idle = worker("c", share=0.5, last_record=20)
    check(worker("a") + gone + idle, merged_share(31, 10), minutes_firing(0))


def test_deployments_are_not_merged(check):
    inputs = worker("a", **STORM, namespace="live") + worker("a", rate=90_000, namespace="staging")
    check(inputs, says(f"m: {STORM_TEXT}", namespace="live"))


@pytest.mark.parametrize(
    ("shares", "pages"),
    [
        ([0.16, 0.1], False),
        ([0.16, 0.16, 0.1, 0.1, 0.1], False),
        ([0.16, 0.04, 0.1], False),
        ([0.16, 0.16, 0.1], True),
        ([0.6, 0.1, 0.1], True),
    ],
    ids=["one of two", "minority", "opposite ways", "majority", "minority that moves the whole"],
)
def test_the_verdict_of_several_workers(check, shares, pages):
    workers = [worker(str(n), share=share, shifted=share != BASELINE) for n, share in enumerate(shares)]
    check([row for rows in workers for row in rows], minutes_firing(FROM_MINUTE_10 if pages else 0))
