"""Draw docs/images/emq-convergence.png: both of EMQ's solvers on one shifted sample."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from driftwatch.quantifiers import EMQ

IMAGE = Path(__file__).parents[2] / "docs" / "images" / "emq-convergence.png"
NEGATIVES, POSITIVES = 400, 1600


def main() -> None:
    X, y = make_classification(10_000, class_sep=0.6, n_clusters_per_class=1, random_state=1)
    X_train, y_train, X_rest, y_rest = X[:5000], y[:5000], X[5000:], y[5000:]
    shifted = np.vstack([X_rest[y_rest == 0][:NEGATIVES], X_rest[y_rest == 1][:POSITIVES]])
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    steps, scores = figure.subplots(1, 2)
    for solver in ("em", "newton"):
        quantifier = EMQ(LogisticRegression(), solver=solver).fit(X_train, y_train)
        details = quantifier.predict_details(shifted)
        steps.plot(details.path[:, 1], ".-", label=f'solver="{solver}": {len(details.path) - 1} steps')
    steps.axhline(POSITIVES / len(shifted), color="black", linestyle="--", linewidth=1, label="true share")
    steps.set(title="From the training share to the estimate", xlabel="Iteration", ylabel="Positive share")
    steps.legend(loc="lower right")
    posteriors = [quantifier.estimator_.predict_proba(shifted)[:, 1], details.posteriors[:, 1]]
    scores.hist(posteriors, 20, color=["silver", "tab:orange"], label=["classifier's", "corrected"])
    scores.set(title="Posteriors of the shifted sample", xlabel="P(positive)", ylabel="Records")
    scores.legend(loc="upper left")
    IMAGE.parent.mkdir(exist_ok=True)
    figure.savefig(IMAGE, dpi=100)


if __name__ == "__main__":
    main()
