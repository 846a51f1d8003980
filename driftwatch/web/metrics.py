"""A snapshot in Prometheus's text format.

The samples are written here, not by prometheus-client: with a thousand streams it takes most of a
second, since it sorts and escapes every label of every sample anew.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import lru_cache
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from driftwatch.engine.labels.problems import DETAILS
from driftwatch.engine.report import Report, distance, has_estimate
from driftwatch.version import __version__
from driftwatch.web.drop_watch import Key
from driftwatch.web.snapshot import DURATION_BUCKETS, ModelView, Snapshot, StreamView

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
ByClass = Mapping[str, float | None]
_process = CollectorRegistry()
ProcessCollector(registry=_process)


def _evidence(report: Report) -> ByClass:
    return report["prevalence"] | {name: each["share"] for name, each in report["evidence"].items()}


def _flags(report: Report, classes: list[str]) -> ByClass:
    return dict.fromkeys(report["prevalence"], 0) | dict.fromkeys(classes, 1)


_OF_CLASS: dict[str, tuple[str, Callable[[Report], ByClass]]] = {
    "prevalence_ratio": ("Estimated true share of the class.", lambda report: report["prevalence"]),
    "prevalence_lower_ratio": ("Lower end of its 95% interval.", lambda report: report["lower"]),
    "prevalence_upper_ratio": ("Upper end of its 95% interval.", lambda report: report["upper"]),
    "quantified_prevalence_ratio": (
        "The quantifier's reading, which is right under label shift.",
        lambda report: report.get("quantified") or dict.fromkeys(report["prevalence"]),  # 0.1 stored none
    ),
    "predicted_prevalence_ratio": (
        "Share of records with this top class.",
        lambda report: report["predicted"],
    ),
    "baseline_prevalence_ratio": ("Share of the class in training.", lambda report: report["baseline"]),
    "expected_prevalence_ratio": (
        "What the share is compared with: the baseline, moved by the cycle and by accept.",
        lambda report: report.get("expected") or report["baseline"],
    ),
    "tolerance_ratio": ("Least change of share that alerts.", lambda report: report["tolerance"]),
    "too_wild": (
        "1 if the class ordinarily swings so far that an incident may pass unseen.",
        lambda report: _flags(report, report.get("too_wild", [])),
    ),
    "shift_detected": (
        "1 while the share has left what is expected.",
        lambda report: _flags(report, report["shifted"]),
    ),
    "shift_rests_on_labels": (
        "1 while labels show a shift that the scores do not.",
        lambda report: _flags(
            report, [name for name, each in report["evidence"].items() if "labels" in each]
        ),
    ),
    "evidence_prevalence_ratio": ("Share over the windows that an alert rests on.", _evidence),
    "estimated_precision_ratio": ("Estimated precision.", lambda report: report["precision"]),
    "estimated_recall_ratio": ("Estimated recall.", lambda report: report["recall"]),
    "correction_weight_ratio": (
        "Factor that fits probabilities to today's shares.",
        lambda report: report["weights"],
    ),
}
_OF_WINDOW: dict[str, tuple[str, Callable[[Report], float | None]]] = {
    "shift_distance_ratio": ("Total variation between the estimate and the baseline.", distance),
    "misfit_detected": ("1 while the estimate is likely to be wrong.", lambda report: int(report["misfit"])),
    "window_records": ("Records in the last window.", lambda report: report["records"]),
    "window_judged": ("0 if the last window was too small to judge.", lambda report: int(report["judged"])),
    "window_blind": (
        "1 if most of the last window was scored by versions that have no reference.",
        lambda report: int(report.get("blind", False)),
    ),
    "shift_from_first_window": (
        "While shifted: 1 if it has been so from the first window, which points at the reference.",
        lambda report: int(since["first_window"]) if (since := report.get("since")) else None,
    ),
    "estimated_accuracy_ratio": (
        "Estimated accuracy.",
        lambda report: report["accuracy"] if has_estimate(report) else None,
    ),
}
_OF_VERSION = {
    "version_records_total": "Records in closed windows that the version scored.",
    "version_known": "1 if the version has a reference.",
    "version_share_ratio": "Its part of the last window's records.",
    "version_misfit_detected": "1 while its scores do not fit its reference.",
    "version_prevalence_ratio": "Estimated share of the class among its records of the last window.",
}


@lru_cache(65_536)
def _label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
    return f'{name}="{escaped}"'


Sample = tuple[str, float | None]  # labels, and a value or None for no sample
Samples = Iterable[Sample]


def _each(labels: str, name: str, values: ByClass) -> Samples:
    return [(f"{labels},{_label(name, key)}", value) for key, value in values.items()]


def _family(name: str, meaning: str, samples: Samples) -> str:
    name = f"driftwatch_{name}"
    lines = [
        f"{name}{{{labels}}} {value}\n" if labels else f"{name} {value}\n"
        for labels, value in samples
        if value is not None
    ]
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n{''.join(lines)}"


def exposition(snapshot: Snapshot, quiet: Set[Key], url: str) -> bytes:
    families = [
        *_of_streams(snapshot, quiet),
        *_of_models(snapshot),
        *_of_versions(snapshot),
        *_of_sources(snapshot),
        *_of_daemon(snapshot, url),
    ]
    return "".join(families).encode(errors="replace") + generate_latest(_process)


def _of_streams(snapshot: Snapshot, quiet: Set[Key]) -> Iterator[str]:
    streams = [
        (f"{_label('model', each.model)},{_label('segment', each.segment)}", each)
        for each in snapshot.streams
    ]
    reports = [(labels, each.report) for labels, each in streams if each.report]
    by_class = [
        (report, [f"{labels},{_label('class', name)}" for name in report["prevalence"]])
        for labels, report in reports
        if has_estimate(report)
    ]

    def keyed(name: str, values: Callable[[StreamView], ByClass | None]) -> Samples:
        return [sample for labels, each in streams for sample in _each(labels, name, values(each) or {})]

    def plain(value: Callable[[StreamView], float | None]) -> Samples:
        return [(labels, value(each)) for labels, each in streams]

    for name, (meaning, values) in _OF_CLASS.items():
        pairs = (zip(labels, values(report).values(), strict=True) for report, labels in by_class)
        yield _family(name, meaning, [sample for each in pairs for sample in each])
    for name, (meaning, value) in _OF_WINDOW.items():
        yield _family(name, meaning, [(labels, value(report)) for labels, report in reports])
    yield _family(
        "last_window_timestamp_seconds",
        "When the last window closed, by the wall clock.",
        plain(lambda each: each.closed_at if each.report else None),
    )
    yield _family(
        "segment_quiet",
        "1 while the segment's records have stopped, and the model's go on.",
        plain(lambda each: int((each.model, each.segment) in quiet) if each.segment else None),
    )
    yield _family("windows_total", "Windows closed.", plain(lambda each: each.windows))
    yield _family(
        "windowed_records_total", "Records in closed windows.", plain(lambda each: each.windowed_records)
    )
    yield _family(
        "estimated_records_total",
        "Estimated records of the class: the running sum of share times records.",
        keyed("class", lambda each: each.estimated_records),
    )
    yield _family(
        "shift_start_timestamp_seconds",
        "While shifted: when the shift began.",
        plain(lambda each: each.shift_started_at),
    )
    yield _family(
        "accepted_timestamp_seconds",
        "While an accepted level is expected: when it was accepted.",
        plain(lambda each: each.accepted_at),
    )
    yield _family(
        "change_points_total",
        "Change points that ADWIN found.",
        keyed("signal", lambda each: each.change_points),
    )
    yield _family(
        "labelled_windows_total",
        "Windows with nearly all their labels.",
        plain(lambda each: each.labelled_windows),
    )
    yield _family(
        "actual_prevalence_ratio",
        "True share in the last labelled window.",
        keyed("class", lambda each: each.actual),
    )
    yield _family(
        "audited_prevalence_ratio",
        "Share in the last audited window, in the light of its labels.",
        keyed("class", lambda each: each.audited),
    )
    yield _family(
        "estimate_error_ratio",
        "Mean absolute error over the last 50 labelled windows.",
        keyed("method", lambda each: each.errors),
    )


def _of_models(snapshot: Snapshot) -> Iterator[str]:
    models = [(_label("model", each.name), each) for each in snapshot.models]

    def plain(value: Callable[[ModelView], float]) -> Samples:
        return [(labels, value(each)) for labels, each in models]

    dropped = [(_label("model", ""), snapshot.unrouted), *((labels, each.dropped) for labels, each in models)]
    yield _family("records_total", "Records accepted.", plain(lambda each: each.records))
    yield _family(
        "records_dropped_total",
        "Records dropped.",
        [sample for labels, counts in dropped for sample in _each(labels, "reason", counts)],
    )
    yield _family(
        "labels_total",
        "Labels, by what became of them.",
        [sample for labels, each in models for sample in _each(labels, "outcome", each.labels)],
    )
    yield _family(
        "labels_problem",
        "1 while labels are doing no good, for this reason.",
        [sample for labels, each in models for sample in _each(labels, "reason", _label_problems(each))],
    )
    yield _family(
        "audit_pending_records", "Picks that still want a label.", plain(lambda each: each.pending_picks)
    )
    yield _family(
        "late_records_total",
        "Records that missed their own time window, and are reported apart.",
        plain(lambda each: each.late_records),
    )
    yield _family(
        "segment_overflow_records_total",
        "Records counted only in the whole, because there were too many segments.",
        plain(lambda each: each.overflow),
    )
    yield _family(
        "catching_up", "1 while the estimate is of old records.", plain(lambda each: int(each.catching_up))
    )
    yield _family(
        "stale_after_seconds", "Longest expected gap between windows.", plain(lambda each: each.stale_after)
    )
    yield _family(
        "reference_info",
        "The quantifier and the reference in use.",
        [
            (f"{labels},{_label('quantifier', each.quantifier)},{_label('fingerprint', each.fingerprint)}", 1)
            for labels, each in models
        ],
    )
    name = "driftwatch_quantify_duration_seconds"
    yield f"# HELP {name} Time taken to judge one window.\n# TYPE {name} histogram\n"
    for labels, each in models:
        for bound, count in zip((*DURATION_BUCKETS, "+Inf"), accumulate(each.durations), strict=True):
            yield f'{name}_bucket{{{labels},le="{bound}"}} {count}\n'
        yield f"{name}_sum{{{labels}}} {each.duration_sum}\n{name}_count{{{labels}}} {sum(each.durations)}\n"


def _label_problems(model: ModelView) -> ByClass:
    return dict.fromkeys(DETAILS, 0) | ({model.label_problem["reason"]: 1} if model.label_problem else {})


def _of_versions(snapshot: Snapshot) -> Iterator[str]:
    latest = {each.model: each.report for each in snapshot.streams if not each.segment}
    totals, known, parts, misfits, shares = samples = tuple(list[Sample]() for _ in range(5))
    for model in snapshot.models:
        report = latest.get(model.name)
        in_window = (report.get("versions") if report else None) or {}
        for name in dict.fromkeys([*model.version_records, *in_window]):
            labels, own = f"{_label('model', model.name)},{_label('version', name)}", in_window.get(name)
            totals.append((labels, model.version_records.get(name, 0)))
            known.append((labels, int(name in model.known_versions)))
            parts.append((labels, own["records"] / report["records"] if own and report else 0))
            misfits.append((labels, int(own["misfit"]) if own else 0))
            shares += _each(labels, "class", (own["prevalence"] if own else None) or {})
    for (name, meaning), each in zip(_OF_VERSION.items(), samples, strict=True):
        yield _family(name, meaning, each)


def _of_sources(snapshot: Snapshot) -> Iterator[str]:
    sources = [(_label("source", each.name), each) for each in snapshot.sources]
    yield _family(
        "source_up", "1 while it can be read.", [(labels, int(not each.error)) for labels, each in sources]
    )
    yield _family(
        "source_lag_records", "Records not yet read.", [(labels, each.lag) for labels, each in sources]
    )
    yield _family(
        "source_behind", "1 during a backlog.", [(labels, int(each.behind)) for labels, each in sources]
    )
    yield _family(
        "source_lost_records_total",
        "Records deleted before they were read.",
        [(labels, each.lost) for labels, each in sources],
    )


def _of_daemon(snapshot: Snapshot, url: str) -> Iterator[str]:
    yield _family("page_info", "Where the page is, for links in alerts.", [(_label("url", url), 1)])
    yield _family("build_info", "The version of driftwatch.", [(_label("version", __version__), 1)])
    for name, what, outcome in (
        ("last_checkpoint", "saving of state", snapshot.checkpoint),
        ("config_last_reload", "loading of the config", snapshot.reload),
    ):
        yield _family(f"{name}_successful", f"1 if the last {what} worked.", [("", int(not outcome.error))])
        yield _family(
            f"{name}_success_timestamp_seconds", f"When the {what} last worked.", [("", outcome.succeeded_at)]
        )
