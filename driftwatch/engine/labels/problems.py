"""Why labels are doing no good, in words for the log, the metrics and the page."""

from driftwatch.engine.report import LabelProblem

NOT_RANDOM, PICKS_UNANSWERED, SAMPLE_SKEWED = "not_random", "picks_unanswered", "sample_skewed"
UNMATCHED, NO_IDS, OVERDUE = "unmatched", "no_ids", "overdue"
DETAILS = {
    OVERDUE: "Labels showed a shift that the scores do not, and too few have come since to say whether it "
    "lasts. Its alert is off until new labels decide it. Send some, or accept the level.",
    UNMATCHED: "The latest labels match no record so far. Check that their ids are the records' own, "
    "and that they come within label_retention records.",
    NO_IDS: "Nothing can be picked for the audit, because the records have no ids. "
    "Name their field with --field id=NAME.",
    PICKS_UNANSWERED: "The audit's labels are set aside until more picks have theirs, "
    "since those still missing may be of one class.",
    SAMPLE_SKEWED: "Labels marked as a random sample are set aside, "
    "because their records' scores are unlike the traffic's.",
    NOT_RANDOM: "Labels are set aside, because they cover only some records and those without may be of one "
    'class. If they are a random sample, send each with "audit": true or its "probability".',
}


def label_problem(reason: str | None) -> LabelProblem | None:
    return None if reason is None else {"reason": reason, "detail": DETAILS[reason]}
