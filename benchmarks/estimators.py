"""The scikit-learn selector beside the sequential selectors of scikit-learn and mlxtend.

python benchmarks/estimators.py [speed] [wrapping]
"""

import importlib.util
import sys

import numpy as np
from selection_common import public
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeRegressor
from timing import header, row, timed

from combopt.sklearn import SubsetSelector

FOLDS = 3
WRAPPED = [
    ("baseball", "salary", Ridge()),
    ("uscrime", "y", DecisionTreeRegressor(max_depth=3, random_state=0)),
    ("wdbc", "y", GaussianNB()),
    ("saheart", "chd", KNeighborsClassifier()),
    ("sonar", "Class", LinearDiscriminantAnalysis()),
]


def speed():
    frame = public("baseball", "salary")
    X, y = frame.drop(columns="y"), np.log(frame["y"])
    SubsetSelector().fit(X, y)
    _, ours = timed(lambda: SubsetSelector().fit(X, y))
    _, theirs = timed(lambda: SequentialFeatureSelector(LinearRegression()).fit(X, y))
    header("Data", "SequentialFeatureSelector (s)", "Ours (s)", "Ratio")
    row("baseball", theirs, ours, theirs / ours)


def sequential(estimator, X, y, scoring):
    peer = SequentialFeatureSelector(estimator, scoring=scoring, cv=FOLDS)
    return peer.fit(X, y).get_support(indices=True)


def floating(estimator, X, y, scoring):
    """Forward through half of the columns, as scikit-learn goes, keeping the best on the way."""
    from mlxtend.feature_selection import SequentialFeatureSelector

    sizes = (1, X.shape[1] // 2)
    peer = SequentialFeatureSelector(estimator, sizes, floating=True, scoring=scoring, cv=FOLDS)
    return list(peer.fit(X, y).k_feature_idx_)


def wrapping():
    peers = [sequential, floating]
    if importlib.util.find_spec("mlxtend") is None:
        print("mlxtend is not installed, so its floating search is left out.")
        peers.remove(floating)
    header("Data", "Estimator", "Peer", "Subsets tried", "Its score", "Ours with as many")
    for name, response, estimator in WRAPPED:
        frame = public(name, response)
        X, y = scale(frame.drop(columns="y").select_dtypes("number")), frame["y"].to_numpy()
        for peer in peers:
            fits = []

            def counting(model, X, y, fits=fits):
                fits.append(None)
                return model.score(X, y)

            chosen = peer(estimator, X, y, counting)
            theirs = cross_val_score(estimator, X[:, chosen], y, cv=FOLDS).mean()
            tried = len(fits) // FOLDS
            ours = SubsetSelector(estimator, cv=FOLDS, max_evals=tried, random_state=0).fit(X, y)
            kind = type(estimator).__name__
            row(name, kind, peer.__name__, tried, f"{theirs:.4f}", f"{ours.score_:.4f}")


if __name__ == "__main__":
    for part in (speed, wrapping):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
