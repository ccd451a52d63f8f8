"""A linear probe, to tell whether features carry the label."""

import numpy as np


def accuracy(train, train_labels, test, test_labels):
    """Share of test rows that ridge regression on the train rows labels rightly."""
    known, unknown = train.values.astype(float), test.values.astype(float)
    centre, spread = known.mean(0), known.std() + 1e-6
    known, unknown = (known - centre) / spread, (unknown - centre) / spread
    classes, codes = np.unique(train_labels, return_inverse=True)
    targets = np.eye(len(classes))[codes]
    gram = known.T @ known + np.eye(known.shape[1])
    weights = np.linalg.solve(gram, known.T @ (targets - targets.mean(0)))
    guesses = classes[(unknown @ weights + targets.mean(0)).argmax(1)]
    return float(np.mean(guesses == np.asarray(test_labels)))
