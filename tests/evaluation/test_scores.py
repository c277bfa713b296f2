import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, recall_score

from enose_daemon.evaluation import balanced_accuracy, confusion, wilcoxon

CLASSES = ["a", "bb", "茶"]


@given(st.lists(st.tuples(*[st.sampled_from(CLASSES)] * 2), min_size=1))
def test_balanced_accuracy_and_confusion_agree_with_scikit_learn(pairs):
    truth, answers = np.array(pairs).T
    recall = recall_score(truth, answers, labels=np.unique(truth), average="macro")
    assert balanced_accuracy(truth, answers) == pytest.approx(100 * recall)
    np.testing.assert_array_equal(confusion(truth, answers, CLASSES), confusion_matrix(truth, answers, labels=CLASSES))


def test_the_signed_rank_test_counts_the_signs_that_are_as_extreme_and_drops_equal_pairs():
    differences = np.array([1, -2, 3, 4, -5, 6, 7, 8])
    sums = [abs(np.dot(signs, np.arange(1, 9))) for signs in itertools.product([1, -1], repeat=8)]
    expected = np.mean(np.array(sums) >= differences.sum())
    assert wilcoxon([*(50 + differences), 0.1 + 0.2], [*[50] * 8, 0.3]) == (6, 2, pytest.approx(expected))


def test_methods_that_always_tie_do_not_differ():
    assert wilcoxon([90, 80], [90, 80]) == (0, 0, 1)
