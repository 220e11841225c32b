"""The pattern of a sparse matrix as a graph: reachability and strong components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from drlexact.exact.matrix import Matrix, compressed, starts_of
from drlexact.exact.rationals import Indices, Mask


@dataclass(frozen=True, eq=False)
class Digraph:
    """An edge from `sources[k]` to `targets[k]` for each k, on the nodes below `size`."""

    sources: Indices
    targets: Indices
    size: int

    @classmethod
    def of(cls, matrix: Matrix, owners: Indices | None = None) -> "Digraph":
        """The graph of a square matrix, or of rows that belong to the nodes `owners`."""
        sources = matrix.rows if owners is None else owners[matrix.rows]
        return cls(sources, matrix.columns, matrix.width)

    def reversed(self) -> "Digraph":
        return Digraph(self.targets, self.sources, self.size)

    @cached_property
    def _adjacency(self) -> csr_array:
        """Without repeated edges, on which SciPy's search for strong components can hang."""
        marks = np.ones(len(self.sources))
        if (self.sources[1:] < self.sources[:-1]).any():
            ends = self.sources.astype(np.int32), self.targets.astype(np.int32)
            adjacency = csr_array((marks, ends), shape=(self.size, self.size))
        else:
            starts = starts_of(np.bincount(self.sources, minlength=self.size))
            adjacency = compressed(marks, self.targets, starts, self.size)
        adjacency.sum_duplicates()
        return adjacency

    def _search(self, roots: Indices) -> tuple[Indices, Indices]:
        """The nodes in the order found, and their parents. An added node leads to the roots."""
        adjacency, hub = self._adjacency, self.size
        targets = np.concatenate((adjacency.indices, np.sort(roots).astype(np.int32)))
        starts = np.append(adjacency.indptr, np.int32(len(targets)))
        marks = np.broadcast_to(1.0, len(targets))
        rooted = csr_array((marks, targets, starts), shape=(hub + 1, hub + 1))
        order, parents = breadth_first_order(rooted, hub)
        return order[1:], parents[:hub]

    def breadth_first(self, roots: Indices) -> Indices:
        """The nodes that `roots` can reach, the nearest first."""
        return self._search(roots)[0].astype(np.int64)

    def parents(self, roots: Indices) -> Indices:
        """Each node's parent on a shortest path from `roots`: itself for a root, −1 if none."""
        parents = self._search(roots)[1].astype(np.int64)
        parents[roots] = roots
        return np.maximum(parents, -1)

    def reachable(self, roots: Indices) -> Mask:
        return self._search(roots)[1] >= 0

    @cached_property
    def components(self) -> Indices:
        """The strong component of each node. No edge leads to a component with a higher number."""
        labels = connected_components(self._adjacency, connection="strong")[1].astype(np.int64)
        if (labels[self.sources] < labels[self.targets]).any():  # SciPy does not promise this.
            raise AssertionError("SciPy no longer numbers components in topological order")
        return labels

    def component_nodes(self) -> list[Indices]:
        """The nodes of each strong component, after all the components that it leads to."""
        labels = self.components
        return np.split(np.argsort(labels, kind="stable"), starts_of(np.bincount(labels))[1:-1])

    def closed(self) -> Mask:
        """The nodes whose component no edge leaves."""
        labels = self.components
        origins = labels[self.sources]
        is_left = np.zeros(self.size, dtype=bool)
        is_left[origins[origins != labels[self.targets]]] = True
        return ~is_left[labels]


def ends_of(successors: Indices) -> Indices:
    """Where following `successors` ends for each node. Every cycle must be a single node."""
    while ((further := successors[successors]) != successors).any():
        successors = further
    return successors
