"""The list of bundled examples."""

from collections.abc import Mapping
from dataclasses import dataclass

from drlexact.files.dispatch import example_files
from drlexact.inputs.documents import read_document
from drlexact.results.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class Examples(Result):
    """The bundled models and classes.

    Attributes:
        examples: A description of each, by name.
    """

    examples: Mapping[str, str]

    def summary(self) -> list[str]:
        width = max(map(len, self.examples))
        return [f"example:{name:{width}}  {about}" for name, about in self.examples.items()]


def list_examples() -> Examples:
    """The models and classes that `load("example:NAME")` and `load_class` open.

    Returns:
        Their names and descriptions.

    >>> "frozen_lake" in list_examples().examples
    True
    """
    return Examples(
        {name: read_document(path)["description"] for name, path in example_files().items()}
    )
