"""The report on a model or on a class, as a page to explore or as one figure."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from drlexact.build.parametric_model import ParametricMDP
from drlexact.display.agent_figures import DEFAULT_STEPS, belief_plot
from drlexact.display.model_figures import diagram, state_map, value_curves
from drlexact.display.pages.class_page import Study, class_page
from drlexact.display.pages.model_page import model_page
from drlexact.display.pages.page import Page
from drlexact.display.pages.regions_page import regions_page
from drlexact.display.picture import FIGURE_SUFFIXES, Picture
from drlexact.display.region_figure import region_plot
from drlexact.errors import InputError, Option, printable, require_extra, unknown, wrong_kind
from drlexact.files.replacing import require_writable, write_text
from drlexact.inputs.streams import FilePath
from drlexact.learning.agent.setting import prepare
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.model.names import Name
from drlexact.model.numbers import Number, positive
from drlexact.parametric.regions import regions

FigureName = Literal["diagram", "map", "values", "regions", "beliefs", "regret"]
_PAGE_SUFFIXES = (".html", ".htm")


class _Contents(NamedTuple):
    """What can be made of one subject. Nothing is computed until one of these is called."""

    page: Callable[[], Page]
    figures: Mapping[FigureName, Callable[[], Picture]]  # The first is the default.


def report(
    subject: MDP | ParametricMDP | HypothesisClass,
    path: FilePath,
    *,
    title: str = "drlexact report",
    figure: FigureName | None = None,
    epsilon: Number | None = None,
    truth: Name | None = None,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    budget: int | None = None,
    executor: Executor | None = None,
    gamma: Number | None = None,
    eta: Number | None = None,
    episode_length: Number | None = None,
    allow_insane: bool = False,
    statistical: bool = False,
    effort: Number = 1,
    vary: str | None = None,
    force: bool = False,
) -> None:
    """Write one offline page with the verdicts, pictures and tables; or one of its figures.

    All but DOT needs the `plot` extra. docs/report.md describes the page.

    Args:
        subject: A model, a parametric model or a class.
        path: An .html file for the page; or an .svg, .png or .dot file for one figure.
        title: The page's heading.
        figure: Which figure to write: `"diagram"`, `"map"` or `"values"` for a model, `"regions"`
            for a parametric one, and `"beliefs"` or `"regret"` for a class. By default, the first.
        epsilon: The ε of the sanity verdict, or of a class's agent.
        truth, steps, seed: The run of a class's agent that is plotted, as for `belief_plot`.
        budget, executor: For a class, as for `regret`.
        gamma, eta, episode_length, allow_insane: For a class, as for `prepare`.
        statistical: For a class that is too large for proofs, give figures from `estimate`.
        effort: For a class, how many times the default work is allowed.
        vary: For a parametric model, as for `regions`.
        force: Let the file replace one of another kind.

    >>> import tempfile
    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(doors, Path(folder, "doors.dot"))
    """
    is_page = _is_page(path, figure, force)
    if not isinstance(subject, HypothesisClass):
        _refuse("a class", truth=truth, gamma=gamma, eta=eta, episode_length=episode_length)
        _refuse("a class", statistical=statistical or None, budget=budget)
    if not isinstance(subject, ParametricMDP):
        _refuse("a parametric model", vary=vary)
    if isinstance(subject, HypothesisClass):
        setting = prepare(
            subject,
            gamma=gamma,
            eta=eta,
            episode_length=episode_length,
            epsilon=epsilon,
            allow_insane=allow_insane,
        )
        beliefs = partial(belief_plot, setting, truth, steps, seed)
        study = Study(setting, statistical, positive("effort", effort), budget, seed, executor)
        contents = _Contents(
            lambda: class_page(study, printable(title), beliefs()),
            {"beliefs": beliefs, "regret": study.picture},
        )
    elif isinstance(subject, ParametricMDP):
        found = partial(regions, subject, None, epsilon, vary=vary)
        contents = _Contents(
            lambda: regions_page(found(), printable(title)),
            {"regions": lambda: region_plot(found())},
        )
    elif isinstance(subject, MDP):
        figures: dict[FigureName, Callable[[MDP], Picture]]
        figures = {"diagram": diagram, "map": state_map, "values": value_curves}
        contents = _Contents(
            partial(model_page, subject, printable(title), epsilon),
            {name: partial(draw, subject) for name, draw in figures.items()},
        )
    else:
        raise wrong_kind("a model", subject)
    if is_page:
        page = contents.page()
        page.add_section("notes", "How the input was read", [*subject.notes, *page.notes])
        write_text(path, "report", page.html(), force=force)
    elif (name := figure or next(iter(contents.figures))) in contents.figures:
        contents.figures[name]().save(path, force=force)
    else:
        raise unknown("figure", name, contents.figures)


def _is_page(path: FilePath, figure: str | None, force: bool) -> bool:
    """Check all that can be checked of the output before any long work."""
    require_writable(path, "report", force=True)
    if (suffix := Path(path).suffix.lower()) not in _PAGE_SUFFIXES + FIGURE_SUFFIXES:
        raise InputError(f"{path}: the name must end in one of .html, {', '.join(FIGURE_SUFFIXES)}")
    is_page = suffix in _PAGE_SUFFIXES
    if is_page and figure:
        raise InputError("a page has its figures; ", Option("figure"), " is for .svg, .png or .dot")
    if suffix != ".dot":
        require_extra("matplotlib", "plot")
    if is_page:
        require_extra("jinja2", "plot")
    require_writable(path, "report" if is_page else "figure", force=force)
    return is_page


def _refuse(subject: str, **settings: object) -> None:
    for name, value in settings.items():
        if value is not None:
            raise InputError(Option(name), f" applies only to {subject}")
