"""What a model has to beat: the majority label, and TF-IDF with logistic regression."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression

from models.labels import UNLABELLED, Labels
from models.text import normalise

BASELINES = ("majority", "tfidf")


def cross_predict(
    texts: Sequence[str], gold: Sequence[int], folds: Sequence[int], trainable: Sequence[bool]
) -> dict[str, Labels]:
    """Each baseline's label for each text, learned from the other folds."""
    labels, fold_of = np.array(gold), np.array(folds)
    counts = HashingVectorizer(
        preprocessor=normalise, ngram_range=(1, 2), alternate_sign=False, norm=None
    ).transform(texts)
    given = {name: np.zeros(len(texts), np.int64) for name in BASELINES}
    for fold in set(folds):
        training = (fold_of != fold) & (labels != UNLABELLED) & np.array(trainable)
        test = fold_of == fold
        majority = np.bincount(labels[training], minlength=1).argmax()
        given["majority"][test] = given["tfidf"][test] = majority
        terms = np.flatnonzero(counts[training].getnnz(axis=0) > 1)
        if len(set(labels[training])) > 1 and len(terms):
            tfidf = TfidfTransformer(sublinear_tf=True)
            regression = LogisticRegression(C=3, class_weight="balanced", max_iter=300)
            regression.fit(tfidf.fit_transform(counts[training][:, terms]), labels[training])
            given["tfidf"][test] = regression.predict(tfidf.transform(counts[test][:, terms]))
    return given
