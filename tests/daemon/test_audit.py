"""The audit's loop through a running daemon: picks out as JSON or CSV, and labels back."""

import csv
import io
import json

import pytest

from tests.support.daemon import Daemon
from tests.support.model import USUAL, append, records, write
from tests.support.servers import wait_for

AWKWARD = ["=1+1", "@x", "-5", "007", "1e5", "12345678901234567890", 'a,"b"', "TRUE", "é", "3/4"]
TOKEN = {"Authorization": "Bearer secret"}


def traffic(size, first=0, seed=1):
    """Records with ids and no labels, and the label of each id."""
    rows = records(USUAL, size, seed, labelled=True)
    return [row | {"id": first + at, "label": None} for at, row in enumerate(rows)], {
        first + at: row["label"] for at, row in enumerate(rows)
    }


def audited(reference, *options, **settings):
    return Daemon("run", "http", "--reference", reference, "--window", 200, *options, **settings)


def wanted(daemon, headers=None):
    return json.loads(daemon.get("/api/audit", headers)[1])


def on_the_page(daemon):
    return json.loads(daemon.get("/api/stream?model=default")[1])["labels"]


def test_picks_survive_a_crash_and_their_labels_raise_an_alert_that_says_so(reference):
    with audited(reference, "--audit", 30, env={"DRIFTWATCH_TOKEN": "secret"}) as daemon:
        rows, truth = traffic(1000)
        daemon.post("/v1/predictions", rows, TOKEN)
        daemon.wait_for_metric("audit_pending_records", 150)
        assert daemon.get("/api/audit")[0] == 401
        assert daemon.get("/api/audit?model=other", TOKEN)[0] == 404
        assert daemon.get("/api/audit?format=xml", TOKEN)[0] == 400
        picks = wanted(daemon, TOKEN)
        assert [each["window"] for each in picks] == [each["id"] // 200 for each in picks]
        assert picks[0].keys() == {"model", "window", "id", "timestamp"}
        daemon.kill()
        daemon.start()
        assert wanted(daemon, TOKEN) == picks

        labels = [
            {"id": each["id"], "label": truth[each["id"]] if each["id"] % 2 else "lost"} for each in picks
        ]
        assert daemon.post("/v1/labels", labels, TOKEN) == (200, {"accepted": 150, "dropped": 0})
        daemon.wait_for_metric("audit_pending_records", 0)
        wait_for(lambda: all(report["audited"] for report in daemon.reports()))  # shown once saved
        assert [report["audited"]["labels"] for report in daemon.reports()] == [30] * 5
        assert daemon.metrics()("audited_prevalence_ratio", class_="lost") > 0.35
        daemon.post("/v1/predictions", traffic(200, 1000)[0], TOKEN)
        daemon.wait_for_metric("shift_rests_on_labels", 1, class_="lost")
        assert daemon.metrics()("shift_detected", class_="lost") == 1
        assert on_the_page(daemon)["picks"] == 30
        assert "labels" in json.loads(daemon.get("/api/status")[1])["streams"][0]["brief"]

        daemon.post("/v1/predictions", traffic(4000, 1200)[0], TOKEN)  # and no more labels
        daemon.wait_for_metric("labels_problem", 1, reason="overdue")
        assert daemon.metrics()("shift_detected") == 0
        verdict = json.loads(daemon.get("/api/status")[1])["streams"][0]
        assert (verdict["states"], verdict["brief"][:21]) == (["Unknown"], "Labels showed a shift")


def test_the_csv_is_safe_in_a_spreadsheet_and_posts_back_as_one_saves_it(reference):
    with audited(reference, "--audit", 10, "--window", 10) as daemon:
        for done, (separator, encoding) in enumerate([(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-8")]):
            rows = [row | {"id": name} for row, name in zip(records(size=10), AWKWARD, strict=True)]
            daemon.post("/v1/predictions", rows)
            daemon.wait_for_metric("audit_pending_records", 10)
            header, *picks = csv.reader(io.StringIO(daemon.get("/api/audit?format=csv")[1]))
            assert header == ["model", "window", "id", "timestamp"]
            assert [row[2] for row in picks] == [each if each[0] in "aé" else f"'{each}" for each in AWKWARD]
            for labelled, left in ((picks[:4], 6), (picks[4:], 0)):
                sheet = io.StringIO()
                filled = [[*row, "Late" if row in labelled else ""] for row in picks]
                csv.writer(sheet, delimiter=separator).writerows([[*header, "Label"], *filled])
                answer = daemon.post("/v1/labels", sheet.getvalue().encode(encoding))
                assert answer == (200, {"accepted": len(labelled), "dropped": 0})
                daemon.wait_for_metric("audit_pending_records", left)
            assert wait_for(lambda at=done: daemon.reports()[at]["actual"])["late"] == 1
        status, answer = daemon.post("/v1/labels", b"model,window,id\ndefault,0,7\n")
        assert (status, "id and label" in answer["error"]) == (400, True)
        assert not any(name in daemon.log + daemon.metrics().text for name in AWKWARD[:1] + AWKWARD[5:6])


def test_the_log_the_metrics_and_the_page_say_why_labels_do_no_good(reference, tmp_path):
    sheet = tmp_path / "labels.csv"
    sheet.write_text("id,label,audit\n")
    with audited(reference, "--labels", sheet) as daemon:

        def expect(reason, words):
            daemon.wait_for_metric("labels_problem", 1, reason=reason)
            assert daemon.metrics()("labels_problem") == 1
            assert words in daemon.log
            assert words in on_the_page(daemon)["problem"]

        rows, truth = traffic(400)
        daemon.post("/v1/predictions", rows)
        daemon.post("/v1/labels", [{"id": f"order-{each}", "label": "ok"} for each in range(20)])
        daemon.post("/v1/predictions", traffic(200, 400)[0])
        expect("unmatched", "match no record")
        append(sheet, "".join(f"{each}.0,{truth[each]},\n" for each in range(0, 200, 5)).encode())
        expect("not_random", "cover only some records")
        append(sheet, "".join(f"{each}.0,{truth[each]},TRUE\n" for each in range(200, 400, 5)).encode())
        assert wait_for(lambda: daemon.reports()[1]["audited"])["labels"] == 40
        daemon.wait_for_metric("labels_total", 80, outcome="matched")


@pytest.mark.parametrize("mapping", [[], ["--field", "id=id"]])
def test_kserve_labels_go_by_the_clients_own_id(reference, mapping):
    with audited(reference, "--window", 10, "--input-format", "kserve", *mapping) as daemon:
        for each in range(10):
            output = {"name": "proba", "shape": [1, 3], "datatype": "FP32", "data": [0.7, 0.2, 0.1]}
            headers = {"Ce-Id": f"made-up-{each}", "Ce-Type": "org.kubeflow.serving.inference.response"}
            daemon.post("/v1/predictions", {"id": f"order-{each}", "outputs": [output]}, headers)
        daemon.post("/v1/labels", [{"id": f"order-{each}", "label": "ok"} for each in range(10)])
        daemon.wait_for_metric("labels_total", 10, outcome="matched")


def test_replay_reveals_the_labels_of_the_picks_alone(replay, tmp_path):
    rows = records(USUAL, 20_000, labelled=True)
    stream = write(
        tmp_path / "stream.csv",
        [row | {"label": "lost"} if at % 4 == 0 else row for at, row in enumerate(rows)],
    )
    reports = replay(stream, "--audit", 30, "--label-delay", 3).reports
    assert [report["audited"] and report["audited"]["labels"] for report in reports] == [30] * 17 + [None] * 3
    assert [bool(report["corrected_by"]) for report in reports] == [False] * 4 + [True] * 16
    assert reports[-1]["corrected_by"] == {"windows": 16, "labels": 480}
    assert reports[-1]["prevalence"]["lost"] == pytest.approx(reports[-1]["actual"]["lost"], abs=0.07)
    assert "labels" in reports[-1]["evidence"]["lost"]
