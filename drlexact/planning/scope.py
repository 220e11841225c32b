"""What a result is true of, where the numbers of its model are uncertain."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any

from drlexact.errors import Message, Option
from drlexact.exact.rationals import to_fraction
from drlexact.model.mdp import MDP
from drlexact.model.policy import Policy
from drlexact.model.view import RowView, row_view
from drlexact.results.result import Result, plain
from drlexact.results.wording import cell, counted
from drlexact.solver.verdicts import bounds


class ModelResult(Result):
    """A result about some models. If their numbers come from samples, it says so.

    Subclasses define `_summary` in place of `summary`, and `_json` in place of `to_json`.
    """

    def _models(self) -> Iterable[MDP]:
        """A result about a mixed policy is about the model `_as_written`, not the unfolded one."""
        return [vars(self).get("_as_written") or vars(self).get("mdp") or vars(self)["_mdp"]]

    def _summary(self) -> list[str]:
        raise NotImplementedError

    def _json(self) -> dict[str, Any]:
        return super().to_json()

    def _bounds_json(self, *keys: str, policy: Policy | None = None) -> dict[str, Any]:
        """These attributes as JSON, which has them only for uncertain models or policies."""
        is_wanted = any(row_view(mdp).is_uncertain for mdp in self._models())
        is_wanted |= policy is not None and policy.is_rounded
        return {key: plain(getattr(self, key)) for key in keys if is_wanted}

    def _is_only_nominal(self, view: RowView) -> bool:
        """Whether the text could be taken for a claim about other models than the nominal one."""
        return False

    @cached_property
    def statistical(self) -> bool:
        """Whether the result rests on samples."""
        return self._model_confidence is not None

    @cached_property
    def confidence(self) -> Fraction | None:
        """For a model from samples, the probability that the true model is a possible one."""
        return self._model_confidence

    @property
    def _model_confidence(self) -> Fraction | None:
        intervals = (row_view(mdp).intervals for mdp in self._models())
        levels = [own.confidence for own in intervals if own and own.confidence is not None]
        return to_fraction(min(levels)) if levels else None

    @property
    def _untried_pairs(self) -> int:
        return sum(view.untried_pairs for view in map(row_view, self._models()) if view.is_sampled)

    @property
    def _unknown_states(self) -> list[str]:
        views = map(row_view, self._models())
        return list(dict.fromkeys(state for view in views for state in view.unknown_states))

    def summary(self) -> list[str]:
        lines, views = self._summary(), list(map(row_view, self._models()))
        if any(map(self._is_only_nominal, views)):
            whose = "model" if len(views) == 1 else "models"
            lines = [Message(f"In the nominal {whose} only: ", *lines[:1]), *lines[1:]]
        if (level := self._model_confidence) is not None:
            whose = "the true model" if len(views) <= 1 else "each true model"
            lines.append(
                f"This is statistical: with confidence {cell(level)}, {whose} is among those "
                "that the samples allow."
            )
        if untried := self._untried_pairs:
            pairs = counted(untried, "state-action pair was", "state-action pairs were")
            lines.append(f"{pairs} never tried; this is about the actions that were.")
        if unknown := self._unknown_states:
            lines.append(
                Message(
                    f"Reached but never left, so anything may follow: {cell(unknown)}. If runs end "
                    "there, mark that in a column done, or ask with ",
                    Option("avoid"),
                    ".",
                )
            )
        return lines

    def to_json(self) -> dict[str, Any]:
        data = self._json()
        if (level := self._model_confidence) is None:
            return data
        # A result that draws samples of its own keeps the confidence of those.
        key = "confidence" if data.get("confidence") is None else "model_confidence"
        gaps = {"untried_pairs": self._untried_pairs, "unknown_states": self._unknown_states}
        return data | {"statistical": True, key: plain(level)} | gaps


class NominalResult(ModelResult):
    """A result that has no bounds over the possible models."""

    def _is_only_nominal(self, view: RowView) -> bool:
        return view.is_uncertain and bounds(view).is_coarse
