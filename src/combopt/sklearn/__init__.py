"""Best-subset selection as scikit-learn estimators."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "combopt.sklearn needs scikit-learn: pip install scikit-learn", name="sklearn"
    )

from combopt.sklearn.classifier import SubsetClassifier
from combopt.sklearn.regressor import SubsetRegressor
from combopt.sklearn.selector import SubsetSelector

__all__ = ["SubsetClassifier", "SubsetRegressor", "SubsetSelector"]
