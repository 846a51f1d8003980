"""Runs ppi-python, in an environment of its own: jobs are pickled on standard input, results on output.

A job is a stream's scores (windows, records, classes), its labels (windows, records), and a sample's size.
Each window gets a uniform sample, and each class its own power tuning (PPI++).
"""

import pickle
import sys
import warnings

import numpy as np
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate


def _of_class(truth: np.ndarray, scores: np.ndarray, sample: np.ndarray) -> list[float]:
    """The errors of tuned PPI, of plain PPI and of the labels alone; and whether the tuned interval held."""
    rest = np.delete(scores, sample)
    given, actual = (truth[sample], scores[sample], rest), truth.mean()
    lower, upper = (np.ravel(end)[0] for end in ppi_mean_ci(*given, alpha=0.05))
    plain = np.ravel(ppi_mean_pointestimate(*given, lam=1))[0]
    tuned = (lower + upper) / 2  # its point estimate
    estimates = np.clip([plain if np.isnan(tuned) else tuned, plain, truth[sample].mean()], 0, 1)
    return [*np.abs(estimates - actual), float(lower - 1e-9 <= actual <= upper + 1e-9)]


def _of_stream(scores: np.ndarray, labels: np.ndarray, size: int, rng: np.random.Generator) -> list[float]:
    results = []
    for window, truth in zip(scores, labels, strict=True):
        sample = rng.choice(len(truth), size, replace=False)
        classes = range(window.shape[1]) if window.shape[1] > 2 else [1]
        results += [_of_class((truth == k).astype(float), window[:, k], sample) for k in classes]
    return np.mean(results, axis=0).tolist()


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # a sample with none of a class has no variance
    rng = np.random.default_rng(0)
    results = [[_of_stream(*job, rng) for job in jobs] for jobs in pickle.load(sys.stdin.buffer)]
    pickle.dump(results, sys.stdout.buffer)
