"""What an expert would build instead: the same fitted models in scikit-learn or ONNX Runtime.

A peer works in batches on one thread, and asks a rejector only about the rows that need it.

    model, members = fit(LocalRejector(), X, y)
    peer = Peer(model, members, Onnx)      # can be pickled; needs no streamreject to load
    labels, accepted = peer.decide(X)
"""

import copy
import warnings
from functools import cached_property

import numpy as np


def fit(rejector, X, y):
    """A trained model, and the scikit-learn models that were compiled into it."""
    fit_ensemble, fitted = rejector._fit_ensemble, []

    def remember(*arguments):
        fitted.append(fit_ensemble(*arguments))
        return fitted[-1]

    rejector._fit_ensemble = remember
    model = rejector.fit(X, y).model_
    return model, next(members for judge, members in fitted if judge is model.judge)


def vote_margin(shares, n_trees):
    """A binary forest's score from -1 to 1, where a tie counts as contra."""
    return 2 * (np.rint(shares[:, 1].astype(float) * n_trees) / n_trees) - 1 - 0.5 / n_trees


class Sklearn:
    name = "scikit-learn"
    dtype = np.float64

    def __init__(self, model):
        self.model = model
        self.n_trees = getattr(model, "n_estimators", None)

    def labels(self, X):
        return self.model.predict(X)

    def scores(self, X):
        if self.n_trees:
            return vote_margin(self.model.predict_proba(X), self.n_trees)
        return self.model.decision_function(X)


class Onnx:
    name = "ONNX Runtime"
    dtype = np.float32

    def __init__(self, model):
        from skl2onnx import to_onnx

        self.n_trees = getattr(model, "n_estimators", None)
        if not self.n_trees:  # spares the graph a conversion to one-against-the-rest scores
            model = copy.copy(model).set_params(decision_function_shape="ovo")
        row = np.zeros((1, model.n_features_in_), np.float32)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            self.graph = to_onnx(model, row, options={"zipmap": False}).SerializeToString()

    def __getstate__(self):
        return {"graph": self.graph, "n_trees": self.n_trees}

    @cached_property
    def session(self):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])

    def labels(self, X):
        if self.n_trees:  # whole votes, or rounding would decide the ties
            shares = self.session.run(["probabilities"], {"X": X})[0]
            return np.rint(shares * self.n_trees).argmax(axis=1)
        return self.session.run(["label"], {"X": X})[0]

    def scores(self, X):
        outputs = self.session.run(["probabilities"], {"X": X})[0]
        return vote_margin(outputs, self.n_trees) if self.n_trees else outputs[:, 0]


class Peer:
    """A local, global, cluster or embedded model on `runtime`, which is Sklearn or Onnx."""

    def __init__(self, model, members, runtime):
        self.name, self.dtype = runtime.name, runtime.dtype
        self.classes = np.array(model.classes, dtype=object)
        self.centre, self.scale = model.scaling.centre, model.scaling.scale
        self.least_score = -model.calibration.max_strangeness[0]
        self.rejectors = model.judge.rejectors
        self.children = getattr(model.judge, "children", None)
        self.classifier = None if members.classifier is None else runtime(members.classifier)
        self.heads = [runtime(head) for head in members.heads]

    def decide(self, X):
        """Each row's nearest label, and whether it is accepted."""
        X = ((np.asarray(X) - self.centre) / self.scale).astype(self.dtype, copy=False)
        embedded = self.children is not None
        best = self._descend(X) if embedded else self.classifier.labels(X)
        # One refusal settles a row in the embedded architecture, and one acceptance elsewhere.
        settled = np.zeros(len(X), bool)
        for head_of_class in self.rejectors.T:
            heads = np.where(settled, -1, head_of_class[best])
            needed = set(heads.tolist()) - {-1}
            if not needed:
                break
            for head in needed:
                rows = heads == head
                settled[rows] = (self.heads[head].scores(X[rows]) >= self.least_score) != embedded
        return self.classes[best], settled != embedded

    def _descend(self, X):
        node = np.zeros(len(X), np.int32)
        for split, (contra, pro) in enumerate(self.children):
            rows = node == split
            if rows.any():
                node[rows] = np.where(self.heads[split].scores(X[rows]) > 0, pro, contra)
        return ~node
