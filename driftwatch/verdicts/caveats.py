"""What a report says beside its shares, in words. Reports stored by 0.1 lack most of these fields."""

from collections.abc import Iterable, Iterator, Mapping

from driftwatch.engine.report import MisfitCause, Report
from driftwatch.verdicts.extent import seconds
from driftwatch.verdicts.wording import count, listing, moment, named, names, percent

Watched = Mapping[str, str] | None  # the setting alert_on

MISFIT_CAUSES: dict[MisfitCause, str] = {
    "constant": "the model gives one score to every record",
    "more_confident": "the model is more confident than on the reference",
    "less_confident": "the model is less confident than on the reference",
    "new_cluster": "there is a cluster of scores that the reference lacks",
    "other": "the scores fit no mix of the reference's classes",
}
FROM_THE_START = "It has been so from the first window, so the reference may not resemble the traffic."


def misfit_cause(report: Report) -> MisfitCause | None:
    return (report.get("misfit_cause") or "other") if report["misfit"] else None


def among_watched(classes: Iterable[str], watched: Watched) -> list[str]:
    return [name for name in classes if not watched or name in watched]


def too_wild(classes: Iterable[str]) -> str:
    return f"ordinary swings are so wide that they can hide a shift of {names(classes)}"


def unknown_versions(report: Report) -> dict[str, int]:
    """The records of each version that has no reference."""
    versions = report.get("versions") or {}
    return {name: each["records"] for name, each in versions.items() if not each["known"]}


def without_reference(versions: Mapping[str, int], records: int) -> str:
    largest_first = names(sorted(versions, key=lambda name: -versions[name]))
    share = percent(sum(versions.values()) / records)
    return f"{share} of the records come from a version with no reference: {largest_first}"


def left_out(versions: Mapping[str, int], records: int) -> str:
    return f"{without_reference(versions, records)}. They are left out."


def by_version(report: Report, name: str) -> Iterator[str]:
    """One class's share as each version sees it, if there are several."""
    shares = [
        f"{named(version)} {percent(each['prevalence'][name])}{', unreliable' * each['misfit']} "
        f"({count(each['records'], 'record')})"
        for version, each in (report.get("versions") or {}).items()
        if each["prevalence"]
    ]
    if len(shares) > 1:
        yield f"{named(name)} by version: {listing(shares, '; ')}."


def yardstick(report: Report, watched: Watched) -> Iterator[str]:
    """What a shift is judged by, unless that is simply any class leaving its baseline."""
    parts = []
    if accepted := report.get("accepted"):
        at = seconds(accepted["at"])
        parts.append(f"are at the level accepted {f'on {moment(at)}' if at else 'earlier'}")
    if (cycle := report.get("cycle", "none")) != "none":
        parts.append(f"follow the time of {cycle}")
    if parts:
        yield f"The expected shares {', and '.join(parts)}."
    if watched:
        ways = [named(name) + ("" if way == "both" else f" {way}") for name, way in watched.items()]
        yield f"Alerts are only for {listing(ways)}."
