"""The daemon's state, copied into what the server may show."""

from driftwatch.daemon.feed import Feed
from driftwatch.daemon.fleet import Durations
from driftwatch.engine.report import by_class
from driftwatch.engine.stream import Stream
from driftwatch.formats.chunks import REASONS
from driftwatch.model import Model
from driftwatch.web.snapshot import ModelView, SourceView, StreamView

# Counters start at 0, or Prometheus's increase() would miss the first event.
NO_DROPS = dict.fromkeys(REASONS, 0)


def stream_view(stream: Stream) -> StreamView:
    memory, latest = stream.state.memory, stream.state.memory.latest
    onset, accepted = memory.recent.onset, stream.expectations.of(stream.segment).state.accepted
    return StreamView(
        model=stream.model.name,
        segment=stream.segment,
        report=latest.report if latest else None,
        closed_at=latest.closed_at if latest else 0.0,
        windows=stream.state.windows,
        windowed_records=stream.windowed_records,
        estimated_records=by_class(stream.model.classes, stream.estimated_records),
        shift_started_at=onset.time if onset and latest and latest.report["shifted"] else None,
        accepted_at=accepted.at if accepted else None,
        change_points={signal: detector.changes for signal, detector in stream.detectors.items()},
        labelled_windows=stream.labelled_windows,
        errors=memory.scores.mean_errors(),
        actual=memory.scores.actual,
        audited=memory.labels.audited,
    )


def model_view(model: Model, durations: Durations, backlog: bool) -> ModelView:
    config, engine = model.config, model.engine
    latest = engine.streams.whole.state.memory.latest
    age = 0 if latest is None or latest.ended_at is None else latest.closed_at - latest.ended_at
    return ModelView(
        name=model.name,
        classes=engine.reference.classes,
        quantifier=config.quantifier,
        fingerprint=engine.reference.fingerprint,
        window=str(config.window),
        alert_on=config.alert_on,
        records=model.records,
        dropped=NO_DROPS | model.dropped,
        dropped_by_segment={name: counts.copy() for name, counts in model.dropped_by_segment.items()},
        open_records=engine.open_records(),
        labels={**engine.label_counts, "invalid": model.invalid_labels},
        wanted_labels=engine.labels.wanted(),
        label_problem=engine.labels.problem,
        version_records=dict(model.version_records.counts),
        known_versions=list(engine.reference.versions),
        late_records=engine.late_records,
        recent_records=engine.recent_records(),
        overflow=engine.segment_overflow,
        catching_up=backlog or age > config.max_event_age + config.longest_window_gap,
        stale_after=config.longest_window_gap,
        durations=list(durations.counts),
        duration_sum=durations.total,
    )


def source_view(feed: Feed) -> SourceView:
    return SourceView(feed.name, feed.status.error, feed.status.lag, feed.status.behind, feed.lost)
