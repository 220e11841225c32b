"""`help()` and an editor are enough to use the package."""

import dataclasses
import inspect
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from typing import ForwardRef, Literal, Unpack, get_args, get_origin

import pytest

import drlexact as dx

PUBLIC = {name: getattr(dx, name) for name in dx.__all__}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]
RECORDS = [name for name, value in PUBLIC.items() if dataclasses.is_dataclass(value)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_explains_itself(name):
    text, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    assert ">>>" in text
    if name.startswith("load_") and "`load`" in text:  # The readers share its keywords.
        text += inspect.getdoc(dx.load)
    for parameter in signature.parameters.values():
        # An editor can list the keywords behind `**` only if they are declared.
        assert parameter.kind != parameter.VAR_KEYWORD or get_origin(parameter.annotation) is Unpack
        assert re.search(rf"\b{parameter.name}\b", text)


def names_in(annotation):
    """The classes that an annotation names, through unions, generics, aliases and quotes."""
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        return set(re.findall(r"\w+", annotation))
    if (origin := get_origin(annotation)) is Literal:
        return set()
    parts = annotation if isinstance(annotation, list) else get_args(annotation)
    return {getattr(origin or annotation, "__name__", "")}.union(*map(names_in, parts))


def test_the_type_of_every_result_is_exported():
    sources = (file.read_text("utf-8") for file in Path(dx.__file__).parent.rglob("*.py"))
    ours = {name for text in sources for name in re.findall(r"^class (\w+)", text, re.MULTILINE)}
    assert names_in(list[ForwardRef("Work")] | dict[str, tuple[dx.MDP, ...]] | None) & ours == {
        "Work",
        "MDP",
    }
    returned = {name: inspect.signature(PUBLIC[name]).return_annotation for name in FUNCTIONS}
    assert inspect.Signature.empty not in returned.values()
    hidden = {name: (names_in(kind) & ours) - PUBLIC.keys() for name, kind in returned.items()}
    # That class derives from Gymnasium's, so exporting it would make the extra a dependency.
    assert hidden.pop("to_gymnasium") == {"DelegatedEnv"}
    assert {name: classes for name, classes in hidden.items() if classes} == {}


@pytest.mark.parametrize("name", RECORDS)
def test_every_field_is_documented(name):
    text = "".join(inspect.getdoc(base) or "" for base in PUBLIC[name].__mro__)
    fields = (field.name for field in dataclasses.fields(PUBLIC[name]))
    assert [f for f in fields if not f.startswith("_") and not re.search(rf"\b{f}\b", text)] == []


def test_only_the_command_line_spells_flags():
    package = Path(dx.__file__).parent
    library = (file for file in package.rglob("*.py") if package / "cli" not in file.parents)
    flagged = [
        file.name for file in library if re.search(r"[ \"`]--[a-z]", file.read_text("utf-8"))
    ]
    assert flagged == ["errors.py"]  # Its example shows how the command line spells an option.


def test_no_modules_import_each_other_in_a_circle():
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("drlexact", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100


def test_the_model_loads_what_reads_its_arguments_only_when_it_is_called():
    """The imports that point upwards go to a lazy package, where the test above cannot follow."""
    script = "import sys, drlexact.model.hypotheses; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "drlexact.model.mdp" in loaded and "drlexact.build." not in loaded
