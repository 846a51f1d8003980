import json
import shlex

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier

from driftwatch import Monitor, check
from tests.support.model import CLASSES, MARCH, USUAL, draw, records, reference_rows, scores, write


def fraud(size, seed=0, share=0.02, separation=3.0):
    """A calibrated score of a rare class, and the labels."""
    rng = np.random.default_rng(seed)
    labels = rng.random(size) < share
    feature = rng.normal(size=size) + separation * labels
    return expit(logit(share) + separation * (feature - separation / 2)), labels.astype(int)


def chosen(rows, keep):
    return rows[0][keep], rows[1][keep]


def said(findings):
    return findings["verdict"], " ".join(findings["reasons"])


def test_a_good_model_can_be_monitored_with_the_settings_given(driftwatch, reference, tmp_path):
    lines = driftwatch("check", "--reference", reference).out.splitlines()
    assert lines[0] == "Yes, this model can be monitored."
    program, command, _, *flags = shlex.split(lines[-1])
    assert (program, command) == ("driftwatch", "run")
    assert driftwatch("replay", write(tmp_path / "s.csv", records()), *flags).code == 0


def test_what_it_says_that_labels_would_buy_comes_true():
    posteriors, labels = draw(USUAL, 4000)
    few, some, many = (each["classes"]["2"] for each in check(posteriors, labels)["audit"])
    assert few["margin"] > some["margin"] > many["margin"]
    assert some["plain_labels"] > 60
    monitor, rng, alerts, misses = Monitor(posteriors, labels, audit=30), np.random.default_rng(0), [], []
    fresh = monitor.save()
    for trial in range(20):
        monitor.restore(fresh)
        traffic, truth = draw(USUAL, 6000, 1 + trial, exact=False)
        changed = np.where(rng.random(6000) < some["hidden_shift"] / 0.9, 2, truth)
        monitor.update(traffic[:5000], ids=np.arange(5000))
        monitor.add_labels(picks := monitor.take_audit(), changed[picks])
        alerts.append("2" in monitor.update(traffic[5000:])[0]["shifted"])
        monitor.restore(fresh)
        monitor.update(traffic[:1000], ids=np.arange(1000))
        (report,) = monitor.add_labels(picks := monitor.take_audit(), truth[picks])
        misses.append(abs(report["audited"]["prevalence"]["2"] - np.mean(truth[:1000] == 2)))
    assert np.mean(alerts) >= 0.7
    assert max(misses) < some["margin"]


def test_json_has_errors_limits_and_a_backtest_and_python_gives_the_same(driftwatch, tmp_path):
    rows = reference_rows(size=8000, start=MARCH)
    dated = write(tmp_path / "r.csv", rows)
    findings = json.loads(driftwatch("check", "--reference", dated, "--format", "json").out)
    assert findings["quantifier_errors"]["emq"] < findings["quantifier_errors"]["mlpe"] / 5
    lost = findings["classes"]["lost"]
    assert 0.025 <= lost["tolerance"] <= lost["smallest_detectable"] <= lost["detectable_in_one_window"] < 0.1
    assert findings["backtest"]["windows"] == 4
    assert findings["backtest"]["alerting"] == 0

    labels, times = [row["label"] for row in rows], [row["timestamp"] for row in rows]
    own = check([scores(row)[::-1] for row in rows], labels, classes=CLASSES[::-1], timestamps=times)
    assert json.loads(json.dumps(own)).keys() == findings.keys()
    assert (own["verdict"], own["settings"]) == (findings["verdict"], findings["settings"])
    assert own["classes"]["lost"] == pytest.approx(lost)
    assert own["calibration"] == pytest.approx(findings["calibration"], rel=0.001)
    assert own["quantifier_errors"]["emq"] == pytest.approx(findings["quantifier_errors"]["emq"], rel=0.001)


def test_a_model_that_guesses_cannot_be_monitored(driftwatch, tmp_path):
    rng = np.random.default_rng(0)
    guesses = write(tmp_path / "r.csv", [{"score": rng.random(), "label": row % 2} for row in range(2000)])
    outcome = driftwatch("check", "--reference", guesses)
    assert (outcome.code, outcome.out.split(",")[0]) == (0, "No")


@pytest.mark.parametrize(
    ("size", "verdict", "codes"), [(3000, "yes", [0, 0]), (400, "limits", [0, 3]), (100, "no", [3, 3])]
)
def test_fail_on(driftwatch, tmp_path, size, verdict, codes):
    command = "check", "--reference", write(tmp_path / "r.csv", reference_rows(size=size)), "--format", "json"
    outcomes = [driftwatch(*command, "--fail-on", level) for level in ("no", "limits")]
    assert [each.code for each in outcomes] == codes
    assert json.loads(outcomes[0].out)["verdict"] == verdict


def test_a_rare_class_passes_with_the_default_method():
    findings = check(*fraud(20_000), traffic=fraud(20_000, seed=1)[0])
    assert said(findings) == ("yes", "")
    assert findings["settings"]["quantifier"] == "emq"
    assert findings["quantifier_errors"]["emq"] < findings["quantifier_errors"]["pacc"] < 0.01


def test_a_small_reference_is_told_a_size_that_is_enough():
    verdict, reasons = said(check(*fraud(600)))
    assert (verdict, "too small for" in reasons) == ("no", True)
    rows = int(reasons.split("about ")[1].split()[0].replace(",", ""))
    assert said(check(*fraud(rows))) == ("yes", "")
    assert said(check(*fraud(600), tolerance=0.03)) == ("yes", "")


def test_a_weak_model_is_refused_however_large_its_reference():
    verdict, reasons = said(check(*fraud(40_000, share=0.3, separation=0.51)))
    assert verdict == "no"
    assert "too weak for 0, 1: an area under the ROC curve of 0.64" in reasons


def test_training_rows():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=6000)
    features = rng.normal(size=(6000, 4)) + 0.7 * labels[:, None]
    posteriors = (
        RandomForestClassifier(30, random_state=0).fit(features[:2000], labels[:2000]).predict_proba(features)
    )
    verdict, reasons = said(check(posteriors[:2000], labels[:2000]))
    assert (verdict, "looks like training rows" in reasons) == ("no", True)
    verdict, reasons = said(check(posteriors[:2000], labels[:2000], traffic=posteriors[2000:]))
    assert (verdict, "does not resemble" in reasons) == ("no", True)
    assert said(check(posteriors[2000:], labels[2000:])) == ("yes", "")


def test_a_downsampled_split_needs_its_baseline():
    rows = fraud(60_000)
    split = chosen(rows, (rows[1] == 1) | (np.arange(60_000) % 10 == 0))
    traffic = fraud(10_000, seed=1)[0]
    verdict, reasons = said(check(*split))
    assert (verdict, "--baseline 1=SHARE" in reasons) == ("limits", True)
    verdict, reasons = said(check(*split, traffic=traffic))
    assert (verdict, "100% of the traffic would alert" in reasons) == ("no", True)
    assert said(check(*split, traffic=traffic, baseline={"1": 0.02})) == ("yes", "")


def test_reviewed_rows():
    rows = fraud(60_000)
    verdict, reasons = said(check(*chosen(rows, rows[0] > 0.05)))
    assert (verdict, "as reviewed rows are" in reasons) == ("no", True)


def test_traffic_that_resembles_a_flawless_reference_clears_it():
    flawless = fraud(5000, share=0.3, separation=6)
    assert "may be training rows" in said(check(*flawless))[1]
    assert said(check(*flawless, traffic=fraud(3000, 1, share=0.3, separation=6)[0])) == ("yes", "")


def test_traffic_of_another_model():
    verdict, reasons = said(check(*draw(USUAL, 4000), traffic=draw(USUAL, 4000, 1, sharpness=0.4)[0]))
    assert (verdict, "does not resemble" in reasons) == ("no", True)


def test_shares_that_swing_wildly_cannot_be_watched():
    shares = np.random.default_rng(0).uniform(0.1, 0.9, 24)
    days = [draw([share, 1 - share], 250, seed) for seed, share in enumerate(shares)]
    posteriors, labels = (np.concatenate(each) for each in zip(*days, strict=True))
    verdict, reasons = said(
        check(posteriors, labels, timestamps=MARCH + 60 * np.arange(len(labels)), window=250)
    )
    assert (verdict, "too wild to watch" in reasons) == ("no", True)


@pytest.mark.parametrize(
    ("an_hour", "advised"),
    [(20, {"window": 100, "max_wait": "10h"}), (600, {"window": 250}), (10**7, {"window": 20_000})],
)
def test_advice_fits_the_record_rate(driftwatch, reference, tmp_path, an_hour, advised):
    traffic = write(tmp_path / "t.csv", records(start=MARCH, step=3600 / an_hour * 0.999))
    flags = shlex.split(
        driftwatch("check", "--reference", reference, "--traffic", traffic).out.splitlines()[-1]
    )[3:]
    wanted = [text for key, value in advised.items() for text in (f"--{key.replace('_', '-')}", str(value))]
    assert flags == ["--reference", str(reference), *wanted, "--quantifier", "emq"]


def test_each_version_is_checked_and_one_with_no_reference_is_named(driftwatch, reference, tmp_path):
    small = write(tmp_path / "small.csv", reference_rows(size=100))
    traffic = write(tmp_path / "t.csv", records(v="1") + records(size=250, v="3"))
    versions = "--version-by", "v", "--reference", f"1={reference}", "--reference", f"2={small}"
    findings = json.loads(driftwatch("check", *versions, "--traffic", traffic, "--format", "json").out)
    assert [each["verdict"] for each in (findings, *findings["versions"].values())] == ["no", "yes", "no"]
    assert findings["reasons"][0].startswith("Version 2: The reference is too small")
    assert findings["reasons"][-1] == "20% of the traffic is of a version with no reference: 3."
