"""What becomes of a replay's reports: the output, the summary, the page and the exit code."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from driftwatch.cli.output import WRITERS
from driftwatch.engine.report import Report
from driftwatch.errors import InputError
from driftwatch.model import Model
from driftwatch.verdicts.drops import Tally, faults
from driftwatch.verdicts.replayed import Replayed
from driftwatch.verdicts.verdict import State, Verdict
from driftwatch.verdicts.wording import count, named
from driftwatch.web.series import Series, history_json
from driftwatch.web.standalone import write_report

FAILED = 3  # the exit code of --fail-on
_UNJUDGED = {State.UNKNOWN, State.TOO_WILD, State.TOO_FEW}
_LISTED = 5  # shifts, and segments


class Results:
    def __init__(self, model: Model, options: Namespace, title: str, inputs: Iterable[Path]) -> None:
        self.model, self.title = model, title
        self.page: Path | None = options.report
        self.fail_on: list[str] = options.fail_on
        self.writer = WRITERS[options.format](model)
        self.summary_file = sys.stdout if options.format == "table" else sys.stderr
        self.replayed = Replayed(model.config.alert_on)
        self.series: dict[str, Series] = {}  # by segment, for the page
        if self.page:
            refuse_unless_writable("--report", self.page, inputs)

    def add(self, reports: list[Report]) -> None:
        with self._outliving_the_reader(sys.stdout):
            self.writer.write(reports)
        for report in reports:
            if report.get("late"):
                continue
            self.replayed.add(report)
            if self.page:
                segment = report["segment"]
                if segment not in self.series:
                    self.series[segment] = Series(list(report["baseline"]))
                self.series[segment].add(report)

    def finish(self) -> int:
        """The exit code."""
        tally = Tally(self.model.records, faults(self.model.dropped))
        verdicts = self.replayed.verdicts(tally, self.model.dropped_by_segment)
        if self.page:
            self._write_page(self.page, tally, verdicts)
        happened = {
            "shift": any(State.SHIFTED in each.states for each in verdicts),
            "misfit": any(State.UNRELIABLE in each.states for each in verdicts),
            "drops": bool(tally.dropped),
            # Not of segments, since there is nearly always a small one.
            "unjudged": any(_UNJUDGED & {*each.states} for each in verdicts if not each.segment),
        }
        failures = [name for name in happened if happened[name] and name in self.fail_on]
        with self._outliving_the_reader(sys.stdout):
            sys.stdout.flush()
        with self._outliving_the_reader(self.summary_file):
            print(
                "",
                *self._verdict_lines(verdicts),
                *self._count_lines(),
                sep="\n",
                file=self.summary_file,
                flush=True,
            )
        if failures:
            with self._outliving_the_reader(sys.stderr):
                print(f"driftwatch: failed on {', '.join(failures)}", file=sys.stderr, flush=True)
        return FAILED if failures else 0

    @contextmanager
    def _outliving_the_reader(self, file: TextIO) -> Iterator[None]:
        """Under `| head`, a page or an exit code that was asked for still needs the whole stream."""
        try:
            yield
        except BrokenPipeError:
            if not self.page and not self.fail_on:
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())

    def _verdict_lines(self, verdicts: list[Verdict]) -> Iterator[str]:
        for whole in (each for each in verdicts if not each.segment):
            yield f"{', '.join(whole.states)}. {whole.sentence}"
            shifts = self.replayed.histories[""].shifts.largest_first()
            for shift in shifts[:_LISTED]:
                yield f"  {shift}: {shift.when()}. {shift.carried_by()}".rstrip()
            if len(shifts) > _LISTED:
                yield f"  and {count(len(shifts) - _LISTED, 'smaller shift')}, which --report lists."
            yield from whole.warnings
        troubled = [each for each in verdicts if each.segment and each.states != [State.STEADY]]
        for each in troubled[:_LISTED]:
            yield f"Segment {named(each.segment)}: {', '.join(each.states)}. {each.sentence}"
        if len(troubled) > _LISTED:
            yield f"And {count(len(troubled) - _LISTED, 'more segment')}, which --report lists."

    def _count_lines(self) -> Iterator[str]:
        model, whole = self.model, self.replayed.histories.get("")
        if whole:
            yield (
                f"{model.records:,} records in {whole.extent.windows:,} windows: "
                f"{whole.shifted_windows:,} shifted, {whole.misfit_windows:,} flagged as misfit."
            )
        if dropped := +model.dropped:
            reasons = ", ".join(f"{records:,} {reason}" for reason, records in dropped.most_common())
            yield f"Dropped {dropped.total():,} records: {reasons}."
        yield from self._warnings()
        if problem := self._label_problem():
            yield problem
        if whole and (errors := whole.errors.by_method()):
            names = {"estimate": f"estimate ({model.config.quantifier})"}
            by_method = ", ".join(
                f"{names.get(method, method)} {error:.4f}" for method, error in errors.items()
            )
            basis = "labels" if whole.errors.basis == "labelled" else "audits"
            yield f"Mean absolute error by the {basis}: {by_method}."

    def _label_problem(self) -> str | None:
        whole = self.replayed.histories.get("")
        problem = whole.latest["label_problem"] if whole else None
        return problem["detail"] if problem else None

    def _warnings(self) -> Iterator[str]:
        model, whole = self.model, self.replayed.histories.get("")
        if model.invalid_labels:
            yield f"Ignored {model.invalid_labels:,} labels that are not one of the classes."
        if overflow := model.engine.segment_overflow:
            yield f"{overflow:,} records count only in the whole: see --max-segments."
        if model.config.segment_by and len(self.replayed.histories) == 1 and not overflow:
            yield f"No record has the field {model.config.segment_by!r}, so there are no segments."
        yield from model.segment_spellings.notes
        for segment, dropped in model.dropped_by_segment.items():
            if segment not in self.replayed.histories and not overflow and Tally(0, dropped).is_worrying:
                yield f"All {dropped.total():,} records of the segment {named(segment)} were dropped."
        if whole and whole.runs_backwards:
            yield "The records are not in order of time, so a shift may be dated from its end. Sort them."

    def _write_page(self, path: Path, tally: Tally, verdicts: list[Verdict]) -> None:
        histories = self.replayed.histories
        problems = [
            f"{tally.describe('all records')}. The estimate covers only the rest."
        ] * tally.is_worrying
        content = {
            "tally": {"name": self.title, "records": tally.used, "dropped": tally.dropped},
            "problems": [*problems, *self._warnings()],
            "labels": {"problem": self._label_problem()},
            "streams": [
                {"verdict": each, "history": history_json(histories[each.segment], self.series[each.segment])}
                for each in verdicts
            ],
        }
        with path.open("wb") as out:
            write_report(out, content)


def refuse_unless_writable(flag: str, path: Path, inputs: Iterable[Path]) -> None:
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{flag}: cannot write {path}")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{flag}: {path} is one of the inputs")
