"""Running a command's work on its models or its class, with every file read by the caller."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import drlexact as dx
from drlexact.cli.output import Output
from drlexact.errors import InputError, located
from drlexact.parallel import mapped, workers

OnModel = Callable[[Any, Namespace], Any]
Load = Callable[[str, Namespace], Any]


class _Loaded(NamedTuple):
    """A model or a class with all else that was read for it, so that no file is needed later."""

    name: str
    subject: "dx.MDP | dx.HypothesisClass"
    policy: "dx.Policy | dx.MixedPolicy | None"


def run_on_models(work: OnModel, load: Load, options: Namespace) -> Output:
    """The output of `work` on each model, joined if there are several."""
    settings = Namespace(**{key: value for key, value in vars(options).items() if key != "run"})
    names = list(dict.fromkeys(options.models))
    if getattr(options, "output", None) is not None and len(names) > 1:
        raise InputError("-o takes the result for one model; give only one")
    if options.jobs > 1 and len(names) == 1:
        raise InputError("--jobs has no effect on one model, which is solved on one core")
    with workers(options.jobs, options.scheduler) as executor:
        # A cluster need not share this machine's files, so it is sent models, not their names.
        jobs: Iterable[str | _Loaded] = (
            (_job(load, name, settings) for name in names) if options.scheduler else names
        )
        outputs = mapped(partial(_run_on_model, work, load, settings), jobs, executor)
    if len(names) == 1:
        return outputs[0]
    return Output.joined("models", dict(zip(names, outputs)), options.json)


def run_on_class(
    work: OnModel, load: "Callable[[Namespace], dx.HypothesisClass]", options: Namespace
) -> Output:
    """The output of `work` on the class."""
    hypotheses = load(options)
    job = _Loaded(", ".join(options.models), hypotheses, _policy(hypotheses.first, options))
    return _output(work, job, options)


def _run_on_model(work: OnModel, load: Load, options: Namespace, job: str | _Loaded) -> Output:
    return _output(work, _job(load, job, options) if isinstance(job, str) else job, options)


def _job(load: Load, name: str, options: Namespace) -> _Loaded:
    mdp = load(name, options)
    return _Loaded(name, mdp, _policy(mdp, options))


def _policy(mdp: "dx.MDP", options: Namespace) -> "dx.Policy | dx.MixedPolicy | None":
    if (file := getattr(options, "policy", None)) is None:
        return None
    # The word means the model's own advisor. For a class, which has several, it names a file.
    if file == "advisor" and "hypothesis" in options:
        return None
    return dx.load_policy(file, mdp, literal=options.literal, normalize=options.normalize)


def _output(work: OnModel, job: _Loaded, options: Namespace) -> Output:
    with located(job.name):
        result = work(job.subject, Namespace(**vars(options), loaded_policy=job.policy))
        notes = (*job.subject.notes, *(job.policy.notes if job.policy else ()))
        return Output.of(result, options.json, notes)
