"""A plain classifier."""

import math

import pytest
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import fpeval


def test_classifier_counts():
    assert fpeval.Classifier([0] * 1000, [1] * 20 + [0] * 980).at()["fpr"] == 0.02
    assert fpeval.Classifier([True, True], [True, False]).at()["fpr"] is None
    assert math.isnan(fpeval.Classifier([], []).auc)


def test_classifier_on_digits_equals_scikit_learn():
    pixels, digit = load_digits(return_X_y=True)
    model = LogisticRegression(max_iter=300).fit(pixels[:900] / 16, digit[:900] == 9)
    truth, logits = digit[900:] == 9, model.decision_function(pixels[900:] / 16)
    tn, fp, _, _ = metrics.confusion_matrix(truth, logits > 0).ravel()
    classifier = fpeval.Classifier(truth, logits)
    assert fp > 0
    assert (
        classifier.at(0)["fpr"]
        == fpeval.Classifier(truth, logits > 0).at()["fpr"]
        == fp / (fp + tn)
    )
    assert classifier.auc == pytest.approx(metrics.roc_auc_score(truth, logits))
    fpr, tpr, _ = metrics.roc_curve(truth, logits, drop_intermediate=False)
    assert (classifier.curve()["fpr"].tolist(), classifier.curve()["tpr"].tolist()) == (
        fpr[1:].tolist(),
        tpr[1:].tolist(),
    )


@pytest.mark.parametrize(
    ("labels", "scores"), [([0, 2], [0, 1]), ([0, 1], [0.5]), ([0, 1], [0.5, math.nan])]
)
def test_classifier_refuses_bad_input(labels, scores):
    with pytest.raises(fpeval.InputError):
        fpeval.Classifier(labels, scores)
