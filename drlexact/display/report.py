"""The report on a model or on a class, as a page to explore or as one figure."""

from collections.abc import Collection, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Literal

from drlexact.build.parametric_model import ParametricMDP
from drlexact.checking.answers import Answers
from drlexact.display.agent_figures import DEFAULT_STEPS, belief_plot
from drlexact.display.model_figures import diagram, state_map, value_curves
from drlexact.display.pages.about import about, described
from drlexact.display.pages.class_page import Study, class_page
from drlexact.display.pages.model_page import add_answers, model_page
from drlexact.display.pages.page import Page
from drlexact.display.pages.regions_page import regions_page
from drlexact.display.picture import FIGURE_SUFFIXES, Picture
from drlexact.display.region_figure import region_plot
from drlexact.errors import InputError, Option, require_extra, unknown, wrong_kind
from drlexact.files.replacing import require_writable, write_text
from drlexact.inputs.names import Name
from drlexact.inputs.numbers import Number, positive
from drlexact.inputs.streams import FilePath
from drlexact.learning.agent.setting import prepare
from drlexact.model.conditions import Condition
from drlexact.model.hypotheses import HypothesisClass
from drlexact.model.mdp import MDP
from drlexact.parametric.regions import regions
from drlexact.results.wording import long_names_written_by
from drlexact.safety.tradeoff.result import Tradeoff, default_corners, tradeoff

FigureName = Literal["diagram", "map", "values", "regions", "beliefs", "regret"]
_PAGE_SUFFIXES = (".html", ".htm")
_MODEL_FIGURES = {"diagram": diagram, "map": state_map, "values": value_curves}
_AGENT = {"gamma", "eta", "episode_length", "epsilon", "allow_insane"}
_RUN, _STUDY = {"truth", "steps", "seed"}, {"budget", "executor", "statistical", "effort"}
_FRONT = ("bad", "cost", "gamma", "at_most", "corners")
# What can be made of each kind of subject, the default figure first, and the settings it uses.
_OUTPUTS: dict[type, dict[str, Collection[str]]] = {
    MDP: {**dict.fromkeys(_MODEL_FIGURES, ()), "page": {"epsilon", "answers", *_FRONT}},
    Answers: {"page": ()},
    ParametricMDP: dict.fromkeys(("regions", "page"), ("epsilon", "vary")),
    HypothesisClass: {
        "beliefs": _AGENT | _RUN,
        "regret": _AGENT | _STUDY,
        "page": _AGENT | _RUN | _STUDY,
    },
}


def report(
    subject: MDP | ParametricMDP | HypothesisClass | Answers,
    path: FilePath,
    *,
    title: str | None = None,
    figure: FigureName | None = None,
    epsilon: Number | None = None,
    truth: Name | None = None,
    steps: int | None = None,
    seed: int | None = None,
    budget: int | None = None,
    executor: Executor | None = None,
    gamma: Number | None = None,
    eta: Number | None = None,
    episode_length: Number | None = None,
    allow_insane: bool = False,
    statistical: bool = False,
    effort: Number | None = None,
    vary: str | None = None,
    bad: Condition | None = None,
    cost: str | None = None,
    at_most: Number | None = None,
    corners: Number | None = None,
    answers: Answers | None = None,
    force: bool = False,
) -> None:
    """Write one offline page with the verdicts, pictures and tables; or one of its figures.

    All but DOT needs the `plot` extra. docs/report.md describes the page. A setting that would
    have no effect on the chosen output is an error.

    Args:
        subject: A model, a parametric model, a class, or the result of `check`.
        path: An .html file for the page; or an .svg, .png or .dot file for one figure.
        title: The page's heading; by default, the model's source and its options.
        figure: Which figure to write: `"diagram"`, `"map"` or `"values"` for a model, `"regions"`
            for a parametric one, and `"beliefs"` or `"regret"` for a class. By default, the first.
        epsilon: The ε of the sanity verdict, or of a class's agent.
        truth, steps, seed: The run of a class's agent that is plotted, as for `belief_plot`.
        budget, executor: For a class, as for `regret`.
        gamma, eta, episode_length, allow_insane: For a class, as for `prepare`.
        statistical: For a class that is too large for proofs, give figures from `estimate`.
        effort: For a class, how many times the default work is allowed.
        vary: For a parametric model, as for `regions`.
        bad, cost, at_most, corners: For a model, add the front of `tradeoff`, at `gamma` if given.
        answers: For a model, add this result of `check`.
        force: Let the file replace one of another kind.

    >>> import tempfile
    >>> doors = MDP({"s": {"a": "s", "b": "pit"}}, {"s": 1}, absorbing=["pit"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(doors, Path(folder, "doors.dot"))
    """
    is_page = _is_page(path, figure, force)
    outputs = next((own for kind, own in _OUTPUTS.items() if isinstance(subject, kind)), None)
    if outputs is None:
        raise wrong_kind("a model", subject)
    figures = [name for name in outputs if name != "page"]
    if not is_page and (answers is not None or not figures):
        raise InputError(f"{path}: properties have no figure; the name must end in .html")
    if figure is not None and figure not in figures:
        raise unknown("figure", figure, figures)
    output = "page" if is_page else figure or figures[0]
    settings = {
        "epsilon": epsilon,
        "truth": truth,
        "steps": steps,
        "seed": None if statistical and output == "regret" else seed,
        "budget": budget,
        "gamma": gamma,
        "eta": eta,
        "episode_length": episode_length,
        "allow_insane": allow_insane or None,
        "statistical": statistical or None,
        "effort": effort,
        "vary": vary,
        "bad": bad,
        "cost": cost,
        "at_most": at_most,
        "corners": corners,
    }
    _refuse_unused(outputs, output, **settings, executor=executor, answers=answers)
    if not isinstance(answers, Answers | None):
        raise wrong_kind("the result of `check`", answers)
    if statistical and budget is not None:
        raise InputError(Option("budget"), " has no effect with ", Option("statistical"))
    heading = about(subject, settings, title)
    made: Page | Picture
    with long_names_written_by(heading.long_name):
        if isinstance(subject, HypothesisClass):
            setting = prepare(
                subject,
                gamma=gamma,
                eta=eta,
                episode_length=episode_length,
                epsilon=epsilon,
                allow_insane=allow_insane,
            )
            steps, seed = DEFAULT_STEPS if steps is None else steps, seed or 0
            work = positive("effort", 1 if effort is None else effort)
            study = Study(setting, statistical, work, budget, seed, executor)
            made = (
                study.picture() if output == "regret" else belief_plot(setting, truth, steps, seed)
            )
            if is_page:
                made = class_page(study, heading, made)
        elif isinstance(subject, ParametricMDP):
            found = regions(subject, None, epsilon, vary=vary)
            made = regions_page(found, heading) if is_page else region_plot(found)
        elif isinstance(subject, Answers):
            made = add_answers(Page(heading), subject)
        elif is_page:
            made = model_page(subject, heading, epsilon, _front(subject, settings))
            if answers is not None:
                heading.facts["Properties of"] = described(answers._history)
                add_answers(made, answers)
        else:
            made = _MODEL_FIGURES[output](subject)
    if isinstance(made, Picture):
        made.save(path, force=force)
    else:
        made.add_section(
            "notes", "How the input was read", dict.fromkeys([*subject.notes, *made.notes])
        )
        write_text(path, "report", made.html(), force=force)


def _front(mdp: MDP, settings: Mapping[str, Any]) -> Tradeoff | None:
    """If a cost is given. With a number of corners, even a result under a limit has the front."""
    given = {name: settings[name] for name in _FRONT if settings[name] is not None}
    if not given:
        return None
    if not given.keys() & {"bad", "cost"}:
        stray = Option(next(iter(given)))
        raise InputError(stray, " has no effect without ", Option("bad"), " or ", Option("cost"))
    given.setdefault(
        "corners", default_corners(mdp, mixes_discounts={"bad", "gamma"} <= given.keys())
    )
    return tradeoff(mdp, **given)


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
    require_writable(path, "report" if is_page else "figure", force=force)
    return is_page


def _refuse_unused(outputs: Mapping[str, Collection[str]], output: str, **settings: object) -> None:
    for name, value in settings.items():
        if value is not None and name not in outputs[output]:
            where = f"the figure {output!r}" if name in outputs["page"] else "this kind of model"
            raise InputError(Option(name), f" has no effect on {where}")
