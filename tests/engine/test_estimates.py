import numpy as np
import pytest

from driftwatch import Monitor
from driftwatch.quantifiers.catalog import OPTIONS
from tests.support.model import STORM, USUAL, draw

REFERENCE = draw(USUAL, 5000)


def table(reports, key):
    return np.array([list(report[key].values()) for report in reports])


@pytest.mark.parametrize("quantifier", OPTIONS)
def test_every_quantifier_runs_and_those_that_correct_find_the_shares(quantifier):
    reports = Monitor(*REFERENCE, window=4000, quantifier=quantifier).update(draw(STORM, 8000, seed=1)[0])
    shares = table(reports, "prevalence")
    assert shares.sum(axis=1) == pytest.approx(1)
    assert (table(reports, "lower") < STORM).all()  # the truth, even if the quantifier is biased
    assert (table(reports, "upper") > STORM).all()
    assert (table(reports, "upper") - table(reports, "lower")).max() < 0.4
    assert [report["shifted"] for report in reports] == [["0", "2"]] * 2
    if quantifier not in ("cc", "pcc", "cde", "mlpe"):
        assert shares.mean(axis=0) == pytest.approx(STORM, abs=0.03)


def test_a_class_that_is_never_scored_has_a_share_near_zero():
    (report,) = Monitor(*REFERENCE, window=500).update([[0.9, 0.1, 0]] * 500)
    assert report["prevalence"]["2"] < 0.01


@pytest.mark.parametrize("window", [200, 10_000])
def test_intervals_hold_counting_the_references_own_error(window):
    held = []
    for seed in range(60):
        monitor = Monitor(*draw(USUAL, 1000, seed, exact=False), window=window, assume="label-shift")
        reports = monitor.update(draw(STORM, window, 100 + seed, exact=False)[0])
        held.append((table(reports, "lower") <= STORM) & (table(reports, "upper") >= STORM))
    assert 0.92 <= np.mean(held) < 1


def test_assuming_label_shift_narrows_the_interval():
    def width(assume):
        reports = Monitor(*REFERENCE, assume=assume).update(draw(STORM, 1000, seed=1)[0])
        return (table(reports, "upper") - table(reports, "lower")).sum()

    assert width("label-shift") < 0.8 * width("any")


def test_accuracy_precision_recall_and_weights_need_no_labels():
    posteriors, labels = draw(STORM, 20_000, seed=1, separation=1.5)
    (report,) = Monitor(*draw(USUAL, 20_000, separation=1.5), window=20_000).update(posteriors)
    top = posteriors.argmax(axis=1)
    assert report["accuracy"] == pytest.approx(np.mean(top == labels), abs=0.015)
    assert report["precision"]["2"] == pytest.approx(np.mean(labels[top == 2] == 2), abs=0.02)
    assert report["recall"]["2"] == pytest.approx(np.mean(top[labels == 2] == 2), abs=0.02)
    assert report["weights"]["2"] == pytest.approx(0.4 * 3, rel=0.08)  # the model assumes even shares


def covariate_shift(seed, centre):
    """The inputs move and P(class | input) stays, which misleads a label-shift estimate."""
    rng = np.random.default_rng(seed)
    scores = 1 / (1 + np.exp(-rng.normal(centre, 1, 1000)))
    return scores, (rng.random(1000) < scores).astype(int)


def errors_under_covariate_shift(labelled):
    reference = [
        np.concatenate(each) for each in zip(*(covariate_shift(seed, 0) for seed in range(5)), strict=True)
    ]
    monitor, errors = Monitor(*reference), []
    for window in range(30):
        scores, labels = covariate_shift(10 + window, np.sin(window))
        ids = 1000 * window + np.arange(1000)
        (report,) = monitor.update(scores, ids=ids, labels=labels)
        errors.append(abs(report["prevalence"]["1"] - report["actual"]["1"]))
        monitor.add_labels(ids[:labelled], labels[:labelled])
    return errors[10:]


def test_late_labels_correct_the_estimate():
    """Here the mean score is right, so its error is the least that any method can have."""
    windows = [covariate_shift(10 + window, np.sin(window)) for window in range(10, 30)]
    least = np.mean([abs(scores.mean() - labels.mean()) for scores, labels in windows])
    labelled, unlabelled = (np.mean(errors_under_covariate_shift(each)) for each in (1000, 0))
    assert labelled - least < (unlabelled - least) / 2


def test_windows_that_are_only_half_labelled_teach_nothing():
    assert errors_under_covariate_shift(500) == errors_under_covariate_shift(0)


def test_labels_from_a_quiet_spell_do_not_blunt_the_next_shift():
    monitor = Monitor(*REFERENCE)
    for window in range(60):
        posteriors, labels = draw(USUAL, 1000, 1 + window, exact=False)
        monitor.update(posteriors, ids=1000 * window + np.arange(1000))
        monitor.add_labels(1000 * window + np.arange(1000), labels)
    assert table(monitor.update(draw(STORM, 1000, 99)[0]), "prevalence")[0] == pytest.approx(STORM, abs=0.035)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Monitor(*REFERENCE, widow=5), "did you mean 'window'"),
        (lambda: Monitor(*REFERENCE, window=0), "1 to 1,000,000 records"),
        (lambda: Monitor(REFERENCE[0], REFERENCE[1] % 2), "3 columns"),
        (lambda: Monitor(*draw(USUAL, 40)), "class '2' has 4 labelled rows"),
        (lambda: Monitor([[0.9, 0.1]] * 20, [0, 1] * 10), "do not tell the classes apart"),
        (lambda: Monitor(*REFERENCE).update([[0.5, np.nan, 0.5]]), "NaN"),
        (lambda: Monitor(*REFERENCE).update([[0.5, 0.5]]), "3"),
        (lambda: Monitor(*REFERENCE).update([[1, 0, 0]], ids=[1, 2]), "2 ids for 1 rows"),
        (lambda: Monitor(*REFERENCE).add_labels([1], ["cat"]), "'cat' is not one of the classes"),
        (lambda: Monitor(*REFERENCE).restore(b"junk"), "not a saved Monitor"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_state_stops_growing_at_the_label_retention():
    monitor, sizes = Monitor(*REFERENCE, window=100, label_retention=2000), []
    for start in range(0, 60_000, 10_000):
        monitor.update(draw(USUAL, 10_000)[0], ids=start + np.arange(10_000))
        sizes.append(len(monitor.save()))
    assert max(sizes) < 1.05 * sizes[0]
