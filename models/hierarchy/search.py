"""Cross-validates single-task, flat and hierarchical models, and chooses an order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import f1_score

from models.hierarchy.dataset import MAIN, Dataset
from models.hierarchy.fitting import Fitter
from models.hierarchy.heads import Wiring
from models.hierarchy.iscore import Order
from models.hierarchy.model import HierarchicalModel
from models.labels import Labels
from models.metrics import Numbers

SINGLE = Wiring((MAIN,), chained=False)


@dataclass(frozen=True)
class Search:
    """Each fold is tested once. The next fold validates, and the others train."""

    data: Dataset
    folds: Labels
    wirings: list[Wiring]
    predicted: Labels  # By wiring, task and row, from the model that had the row as a test.
    validation_f1: Numbers  # The main task's macro-F1, by wiring and fold.

    @property
    def hierarchies(self) -> list[int]:
        return [index for index, wiring in enumerate(self.wirings) if wiring.chained]

    def best(self, scores: Numbers) -> int:
        return max(self.hierarchies, key=lambda index: scores[index])

    @property
    def order(self) -> Order:
        """The best on validation rows, over all folds."""
        return self.wirings[self.best(self.validation_f1.mean(1))].order

    def chosen_predictions(self) -> Labels:
        """The main task, in each fold by the order that did best on that fold's validation rows."""
        choices = np.array([self.best(scores) for scores in self.validation_f1.T])
        return np.asarray(self.predicted[choices[self.folds], MAIN, np.arange(len(self.folds))])


def wirings_for(orders: Sequence[Order], frozen: bool) -> list[Wiring]:
    """On a frozen encoder the flat model is the single-task one, so it is trained only once."""
    flat = Wiring(tuple(sorted(orders[0])), chained=False)
    return [*([] if frozen else [SINGLE]), flat, *(Wiring(order, True) for order in orders)]


def cross_validate(
    fitter: Fitter,
    data: Dataset,
    folds: Labels,
    wirings: list[Wiring],
    advance: Callable[[int], None] = lambda _: None,
) -> Search:
    count, main = int(folds.max()) + 1, data.tasks[MAIN]
    predicted = np.zeros((len(wirings), len(data.tasks), len(folds)), np.int64)
    validation_f1 = np.zeros((len(wirings), count))
    for fold in range(count):
        tested, held = folds == fold, folds == (fold + 1) % count
        test, validation = np.flatnonzero(tested), np.flatnonzero(held & main.known)
        done = 0
        for fitted in fitter.fit(wirings, np.flatnonzero(~tested & ~held), validation):
            classes = fitter.predict(fitted, test)
            trained = slice(done, done := done + len(classes))
            predicted[trained, :, test] = classes
            validation_f1[trained, fold] = [
                f1_score(main.labels[validation], given, average="macro")
                for given in fitter.predict(fitted, validation)[:, MAIN]
            ]
            advance(len(classes))
    return Search(data, folds, wirings, predicted, validation_f1)


def final_model(fitter: Fitter, search: Search) -> HierarchicalModel:
    """The chosen order, trained on every fold but one, which says when to stop."""
    main, held = search.data.tasks[MAIN], search.folds == 0
    rows = np.flatnonzero(~held), np.flatnonzero(held & main.known)
    [(encoder, heads)] = fitter.fit([Wiring(search.order, chained=True)], *rows)
    # Only the heads that the main task reads are kept, and none of their classes' names.
    needed = search.order[: search.order.index(MAIN) + 1]
    weights = {name: value[: len(needed)] for name, value in heads.state_dict().items()}
    sizes = [len(task.classes) for task in search.data.tasks]
    return HierarchicalModel(main.name, main.classes, needed, sizes, encoder, weights)
