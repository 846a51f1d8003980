"""Traffic whose labels come late, and a team that sends them to a `Monitor`."""

import numpy as np

from tests.support.model import USUAL, draw

REFERENCE = draw(USUAL, 5000)
RARE = [0.977, 0.023]
RARE_REFERENCE = draw(RARE, 10_000)


def windows(shares, count, size=1000, seed=1, exact=False, **model):
    return [draw(shares, size, seed + window, exact=exact, **model) for window in range(count)]


def changed(traffic, part=0.2, into=2):
    """This part of all records becomes one class, and no score moves."""
    rng = np.random.default_rng(0)
    return [
        (scores, np.where(rng.random(len(labels)) * (labels != into).mean() < part, into, labels))
        for scores, labels in traffic
    ]


def picks(ids, labels, picked):
    return [(picked, 3, {})]


def everything(ids, labels, picked):
    return [(ids, 1, {})]


def nothing(ids, labels, picked):
    return []


def run(monitor, traffic, team=picks):
    """The reports as labels left them. A team says which ids it labels, how many windows late, and how."""
    truth, reports, due = np.concatenate([labels for _, labels in traffic]), [], {}
    for number, (scores, labels) in enumerate(traffic):
        ids = number * len(labels) + np.arange(len(labels))
        reports += monitor.update(scores, ids=ids)
        for sent, late, options in team(ids, truth, np.array(monitor.take_audit(), int)):
            due.setdefault(number + late, []).append((sent, options))
        for sent, options in due.pop(number, []):
            for revised in monitor.add_labels(sent, truth[sent], **options):
                reports[revised["window"]] = revised
    return reports


def shares_of(reports, k, key="prevalence"):
    return np.array([report[key][str(k)] for report in reports])


def true_shares(traffic, k):
    return np.array([(labels == k).mean() for _, labels in traffic])
