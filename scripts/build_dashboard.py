"""Print the Grafana dashboard, which is kept as deploy/grafana/dashboards/driftwatch.json."""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    LegendDisplayMode,
    LegendPlacement,
)

DATASOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")

# Grafana does not escape double quotes in a variable, so names go into PromQL's raw strings. Only a
# backtick ends one, and the variables offer no name that holds one.
JOB = "job=~`${job:regex}`"
MODEL = JOB + ", model=~`${model:regex}`"
STREAM = MODEL + ", segment=~`${segment:regex}`"
CLASS = STREAM + ", class=~`${class:regex}`"
MODEL_CLASS = MODEL + ", class=~`${class:regex}`"

READS_NOTHING = f"max(driftwatch_source_up{{{JOB}}}) == 0"
SHARE = "percentunit"

Panel = stat.Panel | timeseries.Panel


def variable(name: str, metric: str, *within: str) -> dashboard.QueryVariable:
    matchers = ", ".join([*within, f'{name}!~"(?s).*`.*"'])
    return (
        dashboard.QueryVariable(name)
        .id(name)
        .label(name.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({metric}{{{matchers}}}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def or_all(choice: dashboard.QueryVariable) -> dashboard.QueryVariable:
    return choice.include_all(True).current(model.VariableOption(text="All", value="$__all"))


def state(title: str, expr: str, good: str, bad: str) -> stat.Panel:
    """A tile for an expression that is 0 when all is well. Without data it is grey, never green."""
    words = {
        "0": model.ValueMappingResult(text=good, color="green"),
        "1": model.ValueMappingResult(text=bad, color="red"),
    }
    grey = (
        dashboard.ThresholdsConfig()
        .mode(model.ThresholdsMode.ABSOLUTE)
        .steps([model.Threshold(color="gray")])
    )
    return (
        stat.Panel()
        .title(title)
        .datasource(DATASOURCE)
        .with_target(prometheus.Dataquery().ref_id("A").expr(expr).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .mappings([model.ValueMap(options=words)])
        .thresholds(grey)
        .no_value("Unknown")
        .color_mode(BigValueColorMode.BACKGROUND)
        .graph_mode(BigValueGraphMode.NONE)
        .span(4)
        .height(3)
    )


def chart(title: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    """`queries` maps a legend to its expression."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    panel = timeseries.Panel().title(title).datasource(DATASOURCE).unit(unit).min(0).span(8).height(8)
    for index, (label, expr) in enumerate(queries.items()):
        query = prometheus.Dataquery().ref_id(chr(ord("A") + index))
        panel.with_target(query.expr(expr).legend_format(label).range())
    return panel.legend(legend.placement(LegendPlacement.BOTTOM))


def style(colour: str, **custom: object) -> list[model.DynamicConfigValue]:
    settings = {"color": {"mode": "fixed", "fixedColor": colour}} | {
        f"custom.{k}": v for k, v in custom.items()
    }
    return [model.DynamicConfigValue(name, value) for name, value in settings.items()]


def class_chart() -> timeseries.Panel:
    lines = {
        "estimate": ("prevalence", style("blue", lineWidth=2)),
        "upper": ("prevalence_upper", style("blue", lineWidth=0, fillBelowTo="lower", fillOpacity=20)),
        "lower": ("prevalence_lower", style("blue", lineWidth=0)),
        "expected": ("expected_prevalence", style("text", lineStyle={"fill": "dash", "dash": [8, 8]})),
        "predicted": ("predicted_prevalence", style("purple")),
        "last audited": ("audited_prevalence", style("orange", lineInterpolation="stepAfter")),
    }
    # A gauge keeps its last value while nothing is read, which would draw an outage as data.
    read = f"unless on () ({READS_NOTHING} or driftwatch:stale:bool{{{MODEL}}} == 1)"
    queries = {label: f"driftwatch:{metric}:ratio{{{CLASS}}} {read}" for label, (metric, _) in lines.items()}
    panel = chart("Share of $class", SHARE, queries).repeat("class").repeat_direction("h")
    for label, (_, look) in lines.items():
        panel.override_by_name(label, look)
    return panel.description("The estimated true share, with its 95% interval.").span(24)


def of_workers(metric: str, by: str = "") -> str:
    """The mean over a stream's workers."""
    return f"avg by ({by}) (driftwatch_{metric}{{{STREAM}}})"


def rate(metric: str, matchers: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(driftwatch_{metric}_total{{{matchers}}}[$__rate_interval]))"


def verdict(flag: str, *doubts: str) -> str:
    """1 while a current stream has the flag; 0 only if it was judged and there is no doubt; else nothing."""
    dropped = f"sum(driftwatch:records_dropped:increase30m{{{MODEL}}})"
    unknown = [
        f"driftwatch_source_up{{{JOB}}} == 0",
        f"driftwatch_last_checkpoint_successful{{{JOB}}} == 0",
        f"driftwatch:up{{{JOB}}} == 0",
        f"({dropped} >= 10) / ({dropped} + sum(driftwatch:records_accepted:increase30m{{{MODEL}}})) > 0.05",
        f"max(driftwatch_window_judged{{{STREAM}}}) == 0",
        *doubts,
    ]
    now = f"max(driftwatch:{flag}:bool{{{STREAM}}} and ignoring (class) driftwatch:current:info{{{STREAM}}})"
    return f"{now} == 1 or ({now} unless on () ({' or '.join(unknown)}))"


def tiles() -> list[Panel]:
    misfit = f"driftwatch:misfit_detected:bool{{{STREAM}}} == 1"
    wild = f"driftwatch_too_wild{{{STREAM}}} == 1"
    return [
        state("Shares", verdict("shift_detected", misfit, wild), "No shift", "Shifted"),
        state("Estimate", verdict("misfit_detected"), "Fits", "Unreliable"),
        state("Windows", f"max(driftwatch:stale:bool{{{MODEL}}})", "Fresh", "Stale"),
        state("Backlog", f"max(driftwatch:catching_up:bool{{{MODEL}}})", "None", "Catching up"),
        state("Sources", f"1 - min(driftwatch_source_up{{{JOB}}})", "Up", "Down"),
        state("Daemons", f"1 - min(driftwatch:up{{{JOB}}})", "Up", "Down"),
    ]


def shift_charts() -> list[Panel]:
    gap = f"abs(driftwatch:prevalence:ratio{{{MODEL}}} - driftwatch:expected_prevalence:ratio{{{MODEL}}})"
    distance = f'label_replace(sum by (segment) ({gap}) / 2, "segment", "All", "segment", "")'
    carriers = f"abs(driftwatch:carrying_segment:per_hour{{{MODEL_CLASS}}})"
    named = f'and ignoring (segment) driftwatch:named_shift_size:ratio{{{MODEL}, segment=""}}'
    verdicts = {
        "shifted classes": f"sum(driftwatch:shift_detected:bool{{{STREAM}}})",
        "unreliable": f"max(driftwatch:misfit_detected:bool{{{STREAM}}})",
        "classes too wild to watch": f"sum(max by (class) (driftwatch_too_wild{{{STREAM}}}))",
        "mostly without a reference": f"max(driftwatch_window_blind{{{STREAM}}})",
    }
    return [
        chart("Distance from the expected, top segments", SHARE, {"{{segment}}": f"topk(10, {distance})"}),
        chart(
            "Segments that carry the shift, cases an hour",
            "short",
            {"{{segment}}: {{class}}": f"topk(10, {carriers} {named})"},
        ).no_value("No shift, or no segment carries it"),
        chart("Verdicts", "none", verdicts).decimals(0),
    ]


def label_charts() -> list[Panel]:
    problems = f"max by (reason) (driftwatch_labels_problem{{{MODEL}}}) == 1"
    picks = f"sum(driftwatch_audit_pending_records{{{MODEL}}})"
    return [
        chart("Error of each method", SHARE, {"{{method}}": of_workers("estimate_error_ratio", "method")})
        .description("Mean absolute error over the last 50 labelled windows. `reported` is the estimate.")
        .no_value("No labelled window yet"),
        chart("Picks that want a label", "short", {"picks": picks, "problem: {{reason}}": problems})
        .description("A problem says why labels are doing no good.")
        .decimals(0),
        chart("Estimated accuracy", SHARE, {"accuracy": of_workers("estimated_accuracy_ratio")}),
    ]


def version_charts() -> list[Panel]:
    charts = [
        chart("Records by version", SHARE, {"{{version}}": f"driftwatch:version_share:ratio{{{MODEL}}}"}),
        chart(
            "Share by version",
            SHARE,
            {"{{version}}: {{class}}": f"driftwatch:version_prevalence:ratio{{{MODEL_CLASS}}}"},
        ),
    ]
    return [each.span(12).no_value("Needs version_by") for each in charts]


def health_charts() -> list[Panel]:
    records = {
        "accepted": rate("records", MODEL),
        "late": rate("late_records", MODEL),
        "dropped: {{reason}}": rate("records_dropped", MODEL, "reason"),
    }
    lag = f"sum by (source) (driftwatch_source_lag_records{{{JOB}}})"
    age = f"time() - max(driftwatch_last_window_timestamp_seconds{{{STREAM}}})"
    cores = f"rate(process_cpu_seconds_total{{{JOB}}}[$__rate_interval])"
    return [
        chart("Records a second", "short", records),
        chart("Records to read", "short", {"{{source}}": lag}),
        chart("Time since the last window", "s", {"age": age}),
        chart("CPU cores", "short", {"{{instance}}": cores}).span(12),
        chart("Memory", "bytes", {"{{instance}}": f"process_resident_memory_bytes{{{JOB}}}"}).span(12),
    ]


def changes() -> list[dict[str, object]]:
    """Marks on every chart. A Prometheus annotation has fields that the SDK's builder lacks."""
    accepted = f"max by (segment) (driftwatch_accepted_timestamp_seconds{{{MODEL}}}) * 1000"
    leading = f"driftwatch:version_share:ratio{{{MODEL}}} > 2 / 3"
    took_over = (
        f"{leading} unless max_over_time(driftwatch:version_share:ratio{{{MODEL}}}[30m] offset 1m) > 2 / 3"
    )
    marks: list[dict[str, object]] = [
        {"name": "Accepted levels", "expr": accepted, "useValueForTime": True, "textFormat": "{{segment}}"},
        {"name": "Versions", "expr": took_over, "textFormat": "{{version}} took over"},
    ]
    look = {"datasource": DATASOURCE, "enable": True, "iconColor": "purple", "step": "1m"}
    return [look | mark | {"titleFormat": mark["name"]} for mark in marks]


def build() -> dict[str, object]:
    board = (
        dashboard.Dashboard("driftwatch")
        .uid("driftwatch")
        .refresh("10s")
        .time("now-1h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource")
            .id("datasource")
            .label("Data source")
            .type("prometheus")
        )
        .with_variable(variable("job", "driftwatch_build_info"))
        .with_variable(variable("model", "driftwatch_records_total", JOB))
        # "All" is all of the traffic: the series without a segment.
        .with_variable(or_all(variable("segment", "driftwatch_window_records", MODEL)).all_value("()"))
        .with_variable(or_all(variable("class", "driftwatch_prevalence_ratio", STREAM)).multi(True))
    )
    rows: dict[str, list[Panel]] = {
        "Now": tiles(),
        "Class shares": [class_chart()],
        "Shifts": shift_charts(),
        "Labels and model quality": label_charts(),
        "Versions": version_charts(),
        "Health": health_charts(),
    }
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for number, placed in enumerate(built.panels or [], start=1):
        placed.id_val = number
    return built.to_json() | {"annotations": {"list": changes()}}


if __name__ == "__main__":
    print(JSONEncoder(sort_keys=True, indent=2).encode(build()))
