import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support.smells import smells

from enose_daemon.drift import DriftClassifier, DriftError

X, Y = smells(12)
TABLE = pd.DataFrame(X, columns=[f"s{sensor}" for sensor in range(8)])


def test_a_clone_has_the_settings_and_not_the_training():
    model = DriftClassifier(np.int64(2), transforms=("change", "change"), matching=False).fit(X, Y)
    copy = clone(model)
    assert is_classifier(copy)
    assert copy.get_params() == model.get_params()
    assert not hasattr(copy, "classes_")


def test_it_is_cross_validated_in_a_pipeline():
    assert cross_val_score(make_pipeline(FunctionTransformer(np.sqrt), DriftClassifier()), X, Y, cv=3).min() > 0.9


def test_a_grid_search_reaches_a_methods_own_settings():
    grid = [{"matching": [True, False]}, {"method": ["odcm"], "lambdas": [(1, 100, 0, 100, 1)]}]
    search = GridSearchCV(DriftClassifier(), grid, cv=3, error_score="raise").fit(TABLE, Y)
    assert search.cv_results_["mean_test_score"].min() > 0.9
    assert search.predict(TABLE).tolist() == Y.tolist()


def test_a_wrong_setting_changes_nothing():
    model = DriftClassifier().fit(X, Y)
    with pytest.raises(DriftError, match="Wrong settings"):
        model.set_params(speed=2)
    assert model.score(X, Y) == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.iloc[:, ::-1], "Column 1 is 's7', but in training it was 's0'"),
        (TABLE.iloc[:, :-1], "Column 8 is missing"),
        (TABLE.assign(extra=1.0), "Column 9 is 'extra', but in training it was not there"),
    ],
)
def test_other_columns_are_refused_by_name_even_after_saving(table, message):
    model = DriftClassifier.from_bytes(DriftClassifier().fit(TABLE, Y).to_bytes())
    assert model.feature_names_in_.tolist() == TABLE.columns.tolist()
    assert model.predict(TABLE).tolist() == model.predict(X).tolist()
    with pytest.raises(DriftError, match=message):
        model.predict(table)
