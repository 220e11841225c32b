"""The bounds of a model in which many rows are copies, from those of the model without."""

import numpy as np

from drlexact.exact.digraph import Digraph
from drlexact.exact.matrix import gather, owners_of, starts_of
from drlexact.exact.rationals import Indices, Mask
from drlexact.exact.sharing import read_only, shared_property
from drlexact.model.view import RowView
from drlexact.solver.bounds.proved import Ends, ModelBounds
from drlexact.solver.bounds.values import Totals
from drlexact.solver.copies import Shortened, shortened


def bounds_of(view: RowView) -> ModelBounds:
    return _CopiedBounds(view, found) if (found := shortened(view)) else ModelBounds(view)


class _CopiedBounds(ModelBounds):
    def __init__(self, view: RowView, found: Shortened) -> None:
        super().__init__(view)
        self._smaller, self._images = ModelBounds(found.view), found.images
        self._starts = found.view.matrix.starts

    @shared_property
    def gains(self) -> Ends:
        return self._smaller.gains

    def one_end(self, side: int, *, of_totals: bool) -> Totals:
        if of_totals:
            return super().one_end(side, of_totals=True)
        return self._smaller.one_end(side, of_totals=False)

    @shared_property
    def losses(self) -> Ends:
        return Ends(*(read_only(end[self._images]) for end in self._smaller.losses))

    @shared_property
    def traps(self) -> Mask:
        return self._smaller.traps[self._images]

    @shared_property
    def safe_rows(self) -> Mask:
        return self._smaller.safe_rows[self._images]

    @shared_property
    def sure_entries(self) -> Mask:
        return self._smaller.sure_entries[gather(self._starts, self._images)[0]]

    def possible_moves(self) -> tuple[Indices, Digraph]:
        rows, graph = self._smaller.possible_moves()
        edges, starts = gather(starts_of(np.bincount(rows)), self._images)
        return owners_of(starts), Digraph(graph.sources[edges], graph.targets[edges], graph.size)

    @shared_property
    def optimal_rows(self) -> tuple[Mask, Mask]:
        sure, possible = (read_only(rows[self._images]) for rows in self._smaller.optimal_rows)
        return sure, possible
