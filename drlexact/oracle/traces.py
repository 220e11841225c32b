"""Checking traces of another agent, a line at a time."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Unpack

from drlexact.errors import InputError, located, printable
from drlexact.exact.rationals import decimal_text
from drlexact.files.trace import Trace, read_trace
from drlexact.inputs.numbers import Number, proportion
from drlexact.learning.agent.setting import AgentParameters, AgentResult, Setting, prepare
from drlexact.model.hypotheses import HypothesisClass
from drlexact.oracle.options import DEFAULT_FALSE_ALARM_RATE, DEFAULT_TOLERANCE
from drlexact.oracle.replay import Allowed, Breach, OpenChoices, Replay
from drlexact.oracle.reported import read_tolerance
from drlexact.oracle.sampling import Frequencies, SamplingTest
from drlexact.progress import announce
from drlexact.results.rendering import ResultTable
from drlexact.results.wording import cell, counted

_ANNOUNCE_EVERY = 2**14


@dataclass(frozen=True, repr=False, eq=False)
class Conformance(AgentResult):
    """Whether runs follow the paper's agent. It is falsy if they do not.

    Attributes:
        conforms: Whether every step is allowed, and the samples are plausible.
        trace: The name of the trace with the wrong step, or None.
        step: The first wrong step, counted from 0, or None.
        line: The line of the pseudo-code that is broken, or None.
        reason: How it is broken, or None.
        allowed: What the step could have had: actions (None delegates), hypotheses or states; or
            the right belief.
        steps: How many steps passed, before any wrong one.
        unconstrained_steps: How many of those came after an observation that the agent's belief
            held to be impossible. The paper then allows any choice.
        near_threshold: By trace, the steps where floats can fall on either side of η.
        unconstrained_from: By trace, the step with that impossible observation.
        frequencies: The verdict of the test of sampling.
        setting: The class and the parameters that the runs were checked against.
    """

    conforms: bool
    trace: str | None
    step: int | None
    line: int | None
    reason: str | None
    allowed: Allowed
    steps: int
    unconstrained_steps: int
    near_threshold: Mapping[str, list[int]]
    unconstrained_from: Mapping[str, int]
    frequencies: Frequencies
    setting: Setting

    def __bool__(self) -> bool:
        return self.conforms

    def _summary(self) -> list[str]:
        verdict = self._all_steps() if self.step is None else self._wrong_step()
        return [*verdict, *self.setting.summary()]

    def tables(self) -> list[ResultTable]:
        near = "a belief within tolerance of η: floats can fall either side"
        reset = "impossible under the belief, so any choice may follow"
        rows = [
            *((name, [step], reset) for name, step in self.unconstrained_from.items()),
            *((name, steps, near) for name, steps in self.near_threshold.items()),
        ]
        return [ResultTable.of("Remarks", ("trace", "step", "remark"), rows)]

    def _wrong_step(self) -> list[str]:
        place = f"Step {self.step} of {printable(str(self.trace))}"
        lines, allowed = [f"{place} breaks line {self.line}: {self.reason}."], self.allowed
        if isinstance(allowed, list):
            allowed = ["(delegate)" if item is None else item for item in allowed]
        return [*lines, f"Allowed: {cell(allowed)}."] if allowed else lines

    def _all_steps(self) -> list[str]:
        lead = "Conforms:" if self else f"The sampling breaks line 4: {self.reason}. Otherwise"
        if self.unconstrained_from:
            checked = self.steps - self.unconstrained_steps
            steps = (
                f"the choices in {checked:,} of {counted(self.steps, 'step')} are allowed; "
                f"{counted(self.unconstrained_steps, 'step was', 'steps were')} not constrained, "
                "after an observation that the belief held to be impossible."
            )
        else:
            steps = f"all {counted(self.steps, 'step')} are allowed."
        draws, rate = self.frequencies.draws, decimal_text(self.frequencies.false_alarm_rate)
        test = f"{counted(draws, 'draw')}, with a false-alarm rate of at most {rate}"
        return [f"{lead} {steps}", f"Sampling was tested on {test}."]


def check_trace(
    hypotheses: HypothesisClass | Setting,
    *traces: Trace,
    strict: bool = False,
    tolerance: Number = DEFAULT_TOLERANCE,
    false_alarm_rate: Number = DEFAULT_FALSE_ALARM_RATE,
    **parameters: Unpack[AgentParameters],
) -> Conformance:
    """Replay runs of another agent against the pseudo-code of the paper's Appendix A.

    Each step must be possible under some hypothesis, and must be one that the pseudo-code allows
    from the exact belief. The samples of all runs together go through one statistical test.

    Args:
        hypotheses: The class that the agent ran on, with its prior; or a prepared setting.
        *traces: Independent runs, each a JSON Lines file or an iterable of steps.
        strict: Demand the reference agent's own choices where the paper leaves them open.
        tolerance: How far a belief given in floats may be from the exact one.
        false_alarm_rate: The most that the chance of blaming a correct sampler may be.
        **parameters: γ, η, T, ε and `allow_insane`, as for `prepare`.

    Returns:
        The verdict, with the first wrong step if there is one.

    >>> from drlexact import load_class
    >>> rash = [{"state": "s1", "sampled": "a_safe", "action": "a", "next_state": "s1"}]
    >>> verdict = check_trace(load_class("example:two_doors_class"), rash)
    >>> bool(verdict), verdict.line, verdict.allowed
    (False, 10, [None])
    """
    setting = prepare(hypotheses, **parameters)
    if not traces:
        raise InputError("give at least one trace")
    slack, rate = read_tolerance(tolerance), proportion("false_alarm_rate", false_alarm_rate)
    choices, sampling = OpenChoices(setting), SamplingTest(list(setting.hypotheses), rate)
    replays: dict[str, Replay] = {}
    breach = culprit = None
    for name, trace in _by_name(traces).items():
        replays[name] = Replay(setting, choices, sampling, strict, slack)
        try:
            with located(name):
                _replay(replays[name], trace)
        except Breach as found:
            breach, culprit = found, name
            break
    frequencies = sampling.result()
    if breach is None and frequencies.finding:
        breach = Breach(4, frequencies.finding, None)
    resets = {
        n: r.unconstrained_from for n, r in replays.items() if r.unconstrained_from is not None
    }
    return Conformance(
        conforms=breach is None,
        trace=culprit,
        step=None if culprit is None else replays[culprit].steps,
        line=breach.line if breach else None,
        reason=breach.reason if breach else None,
        allowed=breach.allowed if breach else None,
        steps=sum(replay.steps for replay in replays.values()),
        unconstrained_steps=sum(replays[name].steps - step - 1 for name, step in resets.items()),
        near_threshold={name: r.near_threshold for name, r in replays.items() if r.near_threshold},
        unconstrained_from=resets,
        frequencies=frequencies,
        setting=setting,
    )


def _by_name(traces: tuple[Trace, ...]) -> dict[str, Trace]:
    named: dict[str, Trace] = {}
    files = set()
    for number, trace in enumerate(traces):
        if not isinstance(trace, str | os.PathLike):
            named[f"trace {number}"] = trace
        elif (file := os.path.realpath(trace)) in files:
            raise InputError(f"{trace} is given twice; the test of sampling needs independent runs")
        else:
            files.add(file)
            named[os.fspath(trace)] = trace
    return named


def _replay(replay: Replay, trace: Trace) -> None:
    for place, step, belief in read_trace(trace):
        if not replay.steps % _ANNOUNCE_EVERY:
            announce(f"step {replay.steps:,}")
        with located(place):
            replay.step(step, belief)
    if not replay.steps:
        raise InputError("there are no steps")
