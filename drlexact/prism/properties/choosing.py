"""Which properties the options ask for: by name, by number, as a formula, or all."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from drlexact.build.source import Options
from drlexact.errors import InputError, Option, unknown
from drlexact.prism.jani.document import Json, member
from drlexact.prism.language.expressions import Expression, nesting_limited
from drlexact.prism.language.scope import Scope
from drlexact.prism.modules.declarations import PrismFile
from drlexact.prism.properties.formulas import FormulaReader
from drlexact.prism.properties.jani import JaniReader
from drlexact.prism.properties.listing import Formula, formulas_in, path_beside
from drlexact.questions.properties import Property, Stated


class ChosenProperties:
    """Making this declares what a file of properties defines, and reads no property yet.

    Args:
        model: The model's file, if it has one.
        scope: Where the definitions go.
        own: The properties of a JANI model. A file that the options name replaces them.

    Attributes:
        open_constants: Those of the file of properties, with their types. Each needs a value only
            if a chosen property uses it.
    """

    def __init__(
        self, options: Options, model: Path | None, scope: Scope, own: Sequence[Json] = ()
    ) -> None:
        wanted, definitions = options.wanted_properties, PrismFile(scope)
        assert wanted is not None
        listed: Sequence[Formula | Json] = own
        if options.properties is not None:
            listed = formulas_in(Path(options.properties), definitions)
        elif not own and not (wanted and all(map(_is_formula, wanted))):
            listed = formulas_in(path_beside(model), definitions)
        if not (wanted or listed):
            raise InputError(Option("properties"), " finds a file that has none")
        self.open_constants, self._listed, self._wanted = definitions.open_constants, listed, wanted
        self._names = [
            (one.name or str(number)) if isinstance(one, Formula) else member(one, "name", str)
            for number, one in enumerate(listed, 1)
        ]

    def quoted_names(self) -> set[str]:
        """Whatever the formulas have in quotes."""
        texts = [*self._wanted, *(own.text for own in self._listed if isinstance(own, Formula))]
        return {name for text in texts for name in text.split('"')[1::2]}

    def read(
        self,
        scope: Scope,
        is_chain: bool,
        structures: Sequence[str],
        jani: JaniReader | None = None,
    ) -> list[Stated[Expression]]:
        """The chosen properties, about a model with these names and reward structures."""
        labels = {label for own in scope.chain() for label in own.labels}
        formulas = FormulaReader(scope, is_chain, structures, set(self._names) - labels)

        def meaning(written: Formula | Json) -> Property[Expression]:
            with nesting_limited():
                if isinstance(written, Formula):
                    return formulas.read(written)
                assert jani is not None
                return jani.read(written)

        def stated(name: str, written: Formula | Json | InputError) -> Stated[Expression]:
            if isinstance(written, InputError):
                return Stated(name, "", written)
            text = written.text if isinstance(written, Formula) else ""
            return Stated.reading(name, text, partial(meaning, written))

        chosen = map(self._find, self._wanted) if self._wanted else zip(self._names, self._listed)
        return [stated(*pair) for pair in chosen]

    def _find(self, text: str) -> tuple[str, Formula | Json | InputError]:
        places = [place for place, name in enumerate(self._names) if name == text]
        places = places or [place for place in range(len(self._names)) if str(place + 1) == text]
        if len(places) > 1:
            return text, InputError(f"two properties are named {text}")
        if places:
            return self._names[places[0]], self._listed[places[0]]
        if _is_formula(text):
            return text, Formula.typed(text)
        return text, unknown("property", text, self._names)


def _is_formula(text: str) -> bool:
    return "[" in text
