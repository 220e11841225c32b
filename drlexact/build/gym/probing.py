"""Finding out what a simulator does, by walking it.

The simulator is never copied. A *move* is an action together with one outcome of its draws, so it
has one result, and a state is reached again by repeating moves. The walk takes every move of every
state. It also tries each action after each move into a state, so that a key which hides something
shows as two results of one move.
"""

from collections import deque
from collections.abc import Container, Hashable
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any

from drlexact.build.gym.chance.branching import (
    MAX_OUTCOMES,
    Script,
    Unfollowable,
    cannot_follow,
    next_script,
)
from drlexact.build.gym.snapshots import Snapshot
from drlexact.build.gym.stepping import (
    OWN_DRAW,
    USE_SAMPLES,
    USE_SEED,
    OtherChance,
    Sighting,
    Simulator,
    StepResult,
)
from drlexact.errors import InputError, LimitError, Message, Option, quoted
from drlexact.model.recording import Appearances
from drlexact.progress import announce
from drlexact.results.naming import text_of

_OUTCOMES_RETRIED = 3  # of each action, after each move into a state. The outcomes take turns.
_RANDOM_STEPS = 2_000  # Longer walks find what shows only after several steps, such as a counter.
_RANDOM_WALK_LENGTH = 200
_RESETS = 100
_REPLAYS = 30  # This many repeats of a disagreement tell chance from a key that hides something.
_REPLAYED_STEPS = 100_000
# Steps that only lead back to a state are limited, as their number can grow as the square of the
# states'. A grid takes a few for each step that tries something.
_RETURNS_PER_TRIAL, _RETURNS_PER_STATE_ALLOWED, _LEAST_RETURNS = 50, 10, 10**6
# Well before that limit, a way back starts from a snapshot. Their items count toward it too.
_RETURNS_WITHOUT_SNAPSHOTS, _SNAPSHOT_SPACING = 50_000, 16
_ITEMS_SAVED_PER_STEP, _ITEMS_RESTORED_PER_STEP = 50, 2_000
_NOISE_REPLAYS = 300
_STEPS_PER_REPORT = 1_000
_ACTIONS_SHOWN = 12

Move = tuple[int, Script]  # the position of the action, and the outcome of its draws


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A state in which the episode goes on; or the root, whose one action is the reset."""

    key: Hashable
    depth: int  # the length of the shortest known way from the root
    way_in: "Edge | None"  # the last move of that way
    unexplored: list[Move]  # A script here may stop short of a leaf.
    edges: "list[list[Edge]]"  # by action
    visits: int = 0  # how many moves into this state have had their retries chosen


@dataclass(eq=False, repr=False, slots=True)
class Edge:
    """A move from one state, and its result."""

    source: Node
    action: int
    result: StepResult
    target: Node | None  # None if the episode ends
    trail: Any  # the walk that first took it, as a linked list of (earlier trail, edge)
    retries: "list[Edge] | None" = None  # still to take after this one

    @property
    def is_pending(self) -> bool:
        return self.target is not None and self.retries != []


def probed(simulator: Simulator, limit: int) -> "Probe":
    """The finished walk. If the reset's chance cannot be followed, the seed 0 fixes it."""
    try:
        return _probed_despite_noise(simulator, limit)
    except OtherChance:
        if simulator.seed is None:
            simulator.start_afresh(seed=0)
            with suppress(OtherChance):
                return _probed_despite_noise(simulator, limit)
        raise


def _probed_despite_noise(simulator: Simulator, limit: int) -> "Probe":
    """One source of chance need not be followed, if it shows in observations and in no result."""
    probe = Probe(simulator, limit)
    try:
        return probe.run()
    except OtherChance as error:
        if error.source:
            simulator.start_afresh(simulator.seed, noise=error.source)
            with suppress(OtherChance, Unfollowable):
                if probe.last_episode_shows_noise():
                    simulator.start_afresh(simulator.seed, noise=error.source)
                    return Probe(simulator, limit).run()
        raise


class Probe:
    """Walks a simulator, and records every outcome of each action in each state.

    Attributes:
        root: The node whose edges are the outcomes of the reset.
        nodes: The states in which an episode goes on, by key.
        steps: How many steps and resets were made.
    """

    def __init__(self, simulator: Simulator, limit: int) -> None:
        self._simulator = simulator
        self._returns_allowed = max(_RETURNS_PER_STATE_ALLOWED * limit, _LEAST_RETURNS)
        self.root = Node(None, 0, None, [(0, ())], [[]])
        self.nodes: dict[Hashable, Node] = {}
        self.steps = self._returns = self._copying = 0
        self._facts: dict[tuple[Hashable, bool], frozenset[str]] = {}
        self._pending: deque[Edge] = deque()
        self._trail: Any = None
        self._length = 0
        self._last_step: Move | None = None  # It is not in the trail if it failed.
        self._snapshots: dict[Node, tuple[Snapshot, Any, int]] = {}  # with the trail and its length
        self._uses_snapshots: bool | None = None  # None until they are needed; False if they fail

    def run(self) -> "Probe":
        while self.root.unexplored:
            self._explore(self.root)
        last: Edge | None = None
        while self._pending:
            if not self._pending[0].is_pending:
                self._pending.popleft()
                continue
            if last is None or not (last.is_pending and self._may_go_on(last)):
                last = self._return(last)
            last = self._try_after(last)
        self._walk_at_random()
        self._simulator.require_no_other_chance()
        return self

    def last_episode_shows_noise(self) -> bool:
        """Whether replays of it differ in what the simulator shows, and not in their results."""
        simulator, looks, results = self._simulator, Appearances(), dict[int, Sighting]()
        moves = [(edge.action, edge.result.taken) for edge in _listed(self._trail)] or [(0, ())]
        moves += filter(None, [self._last_step])
        for turn in range(min(_NOISE_REPLAYS, 2 + _REPLAYED_STEPS // len(moves))):
            differs = False
            for place, (action, script) in enumerate(moves):
                seen = (simulator.step(action, script) if place else simulator.reset(script)).seen
                if results.setdefault(place, seen) != seen:
                    return False
                differs |= not looks.add(place, simulator.shown())
                if seen.ended:
                    break
                if not place:
                    simulator.stir_noise(turn)
            if differs:
                return True
        return False

    def _try_after(self, edge: Edge) -> Edge:
        """Take a move that is new, or else one that has not yet been taken after `edge`."""
        node = edge.target
        assert node is not None
        if node.unexplored:
            return self._explore(node)
        if edge.retries is None:
            first, node.visits = node.visits * _OUTCOMES_RETRIED, node.visits + 1
            edge.retries = [
                edges[(first + turn) % len(edges)]
                for edges in reversed(node.edges)
                for turn in range(min(len(edges), _OUTCOMES_RETRIED))
            ]
        return self._repeat(edge.retries.pop())

    def _may_go_on(self, last: Edge) -> bool:
        """Whether to step again. A truncation counts only if there is a shorter way here."""
        return last.target is not None and not (
            self._simulator.is_cut and self._length > last.target.depth
        )

    def _return(self, last: Edge | None) -> Edge:
        """Go through a pending edge: one nearby, or else the oldest, by way of a reset."""
        oldest = self._pending[0]
        here = last.target if last is not None and not self._simulator.is_cut else None
        way = _way_to_pending(here, 2 * oldest.source.depth) or self._way_back_to(oldest)
        for edge in way:
            self._repeat(edge)
            if self._uses_snapshots:
                self._save(edge.target)
        self._returns += len(way)
        excess = self._returns + self._copying - _RETURNS_PER_TRIAL * (self.steps - self._returns)
        if self._uses_snapshots is None and excess > _RETURNS_WITHOUT_SNAPSHOTS:
            self._uses_snapshots = True
        if excess > (allowed := self._returns_allowed):
            raise LimitError(
                f"returning to states up to {len(way):,} steps from the start has passed the limit "
                f"of {allowed:,} steps; give the transitions to `explore`, or raise ",
                Option("limit"),
            )
        return way[-1]

    def _way_back_to(self, last: Edge) -> list[Edge]:
        """A way that starts with a reset, or in a saved state, to which this first goes back."""
        way = _way_from(self._snapshots, last)
        if (first := way[0]).source is self.root:
            return way
        with suppress(Exception):  # A simulator that is only partly put back may raise anything.
            self._restore(first.source)
            self._returns += 1
            if self._make(first.source, first.action, first.result.taken) == first.result:
                self._restore(first.source)
                return way
        self._snapshots, self._uses_snapshots = {}, False
        return _way_from((), last)

    def _save(self, node: Node | None) -> None:
        is_due = node and not node.depth % _SNAPSHOT_SPACING and node not in self._snapshots
        if node and is_due and not self._simulator.is_cut:
            snapshot = self._simulator.snapshot()
            self._snapshots[node] = snapshot, self._trail, self._length
            self._copying += snapshot.size // _ITEMS_SAVED_PER_STEP

    def _restore(self, node: Node) -> None:
        snapshot, self._trail, self._length = self._snapshots[node]
        snapshot.restore()
        self._copying += snapshot.size // _ITEMS_RESTORED_PER_STEP

    def _walk_at_random(self) -> None:
        generator, stop = Random(0), self.steps + _RANDOM_STEPS
        while self.steps < stop:
            last = self._repeat(generator.choice(self.root.edges[0]))
            while last.target and self._may_go_on(last) and self._length < _RANDOM_WALK_LENGTH:
                edges = [edge for each in last.target.edges for edge in each]
                going_on = [edge for edge in edges if edge.target]
                is_free = not going_on or generator.random() < 1 / 4
                last = self._repeat(generator.choice(edges if is_free else going_on))
        for _ in range(_RESETS):
            self._repeat(generator.choice(self.root.edges[0]))

    def _explore(self, node: Node) -> Edge:
        """Take the next move of `node` that has never been taken."""
        action, script = node.unexplored.pop()
        result = self._make(node, action, script)
        edges, seen = node.edges[action], result.seen
        if edges and (
            result.taken[: len(script)] != script
            or result.widths[: len(script)] != edges[-1].result.widths[: len(script)]
        ):
            raise self._disagreement(edges[-1], script, result)
        edges.append(edge := Edge(node, action, result, None, None))
        edge.trail = self._trail = self._trail, edge
        if (following := next_script(result.taken, result.widths)) is not None:
            node.unexplored.append((action, following))
        if len(edges) > MAX_OUTCOMES:
            cause = f"there are more than {MAX_OUTCOMES:,} ways for the draws to fall"
            raise self._unfollowed(node, action, cannot_follow(self._simulator.draw, cause))
        self._note_facts(seen)
        if not seen.ended:
            if seen.key not in self.nodes:
                actions = range(len(self._simulator.actions))
                moves: list[Move] = [(each, ()) for each in reversed(actions)]
                self.nodes[seen.key] = Node(
                    seen.key, node.depth + 1, edge, moves, [[] for _ in actions]
                )
            edge.target = self.nodes[seen.key]
            self._pending.append(edge)
        return _shortening(edge)

    def _repeat(self, edge: Edge) -> Edge:
        """Take a known move, which must have the same result as before."""
        if (result := self._make(edge.source, edge.action, edge.result.taken)) != edge.result:
            raise self._disagreement(edge, edge.result.taken, result)
        self._trail = self._trail, edge
        return _shortening(edge)

    def _make(self, node: Node, action: int, script: Script) -> StepResult:
        self.steps += 1
        if not self.steps % _STEPS_PER_REPORT:
            announce(f"simulating: {self.steps:,} steps, {len(self.nodes):,} states found")
        try:
            if node is self.root:
                result = self._simulator.reset(script)
                self._trail, self._length, self._last_step = None, 1, None
                return result
            self._length, self._last_step = self._length + 1, (action, script)
            return self._simulator.step(action, script)
        except Unfollowable as error:
            raise self._unfollowed(node, action, error) from error.__cause__

    def _note_facts(self, seen: Sighting) -> None:
        if odd := self._facts.setdefault((seen.key, seen.ended), seen.facts) ^ seen.facts:
            raise InputError(
                Option("key"),
                f" does not tell states apart: {min(odd)} is true in one state with the key "
                f"{quoted(text_of(seen.key))}, and false in another; one of them comes "
                f"{self._after(_listed(self._trail))}",
                *self._or_seed(),
            )

    def _disagreement(self, edge: Edge, script: Script, result: StepResult) -> InputError:
        """The error for a result that `edge` rules out. Replays tell which of two causes it has."""
        self._simulator.require_no_other_chance()
        first, second = _listed(edge.trail)[:-1], _listed(self._trail)
        step = f"{self._place(edge.source, edge.action)} led"
        old, new = _told(edge.result, result), _told(result, edge.result)
        rounds = min(_REPLAYS, 1 + _REPLAYED_STEPS // (2 + len(first) + len(second)))
        replays = [(first, edge.result.taken, edge.result), (second, script, result)] * rounds
        if not all(self._recurs(edge, *replay) for replay in replays):
            return OtherChance(
                f"the environment is not deterministic: {step} once {old} and once {new}, with the "
                f"same draws from `np_random`; draw only from that, or {USE_SAMPLES}",
                *self._or_seed(),
            )
        advice: list[object] = ["add what differs to the key"]
        if edge.result == result._replace(
            seen=result.seen._replace(reward=edge.result.seen.reward)
        ):
            advice += [", or replace the rewards with ", Option("reach"), " or ", Option("avoid")]
        return InputError(
            Option("key"),
            f" does not tell states apart: {step} {old} {self._after(first)}, but {new} "
            f"{self._after(second)}. Either the environment draws from a generator of its own and "
            "is not deterministic, or you need to ",
            *advice,
            *self._or_seed(),
        )

    def _recurs(self, last: Edge, way: list[Edge], script: Script, result: StepResult) -> bool:
        """Whether all goes as before along `way`, and the action of `last` then gives `result`."""
        return (
            all(self._make(e.source, e.action, e.result.taken) == e.result for e in way)
            and self._make(last.source, last.action, script) == result
        )

    def _unfollowed(self, node: Node, action: int, error: Unfollowable) -> InputError:
        ways = Message(USE_SEED, ", or ") if node is self.root else ""
        cause = (self._place(node, action), ": ", error.message, "; ", ways, USE_SAMPLES)
        return OtherChance(*cause).of(OWN_DRAW + error.draw if error.draw else "")

    def _or_seed(self) -> list[object]:
        return ["; or ", USE_SEED] if self._simulator.seed is None else []

    def _place(self, node: Node, action: int) -> str:
        if node is self.root:
            return "the reset"
        name = quoted(self._simulator.actions[action])
        return f"in state {quoted(text_of(node.key))}, action {name}"

    def _after(self, way: list[Edge]) -> str:
        actions = [self._simulator.actions[edge.action] for edge in way[1:]]
        shown = ", ".join(map(text_of, actions[-_ACTIONS_SHOWN:]))
        if len(actions) > _ACTIONS_SHOWN:
            return f"after {len(actions):,} actions that end with [{shown}]"
        return f"after the actions [{shown}]" if actions else "right after the reset"


def _shortening(edge: Edge) -> Edge:
    """`edge`, which becomes the way into its target if it is shorter than the known one."""
    if edge.target is not None and edge.source.depth + 1 < edge.target.depth:
        edge.target.depth, edge.target.way_in = edge.source.depth + 1, edge
    return edge


def _way_from(starts: Container[Node], last: Edge) -> list[Edge]:
    """The way through `last` from the nearest of `starts` that it passes, or else from the root."""
    way = [last]
    while way[-1].source not in starts and (earlier := way[-1].source.way_in) is not None:
        way.append(earlier)
    return way[::-1]


def _way_to_pending(start: Node | None, most_states: int) -> list[Edge]:
    """A shortest way through a pending edge, if one starts in the states nearest to `start`."""
    trails: dict[Node | None, Any] = {start: None}
    queue = [] if start is None else [start]
    for searched, node in enumerate(queue):  # The list grows as states are found.
        if searched >= most_states:
            break
        for edge in (edge for edges in node.edges for edge in edges):
            if edge.is_pending:
                return _listed((trails[node], edge))
            if edge.target is not None and edge.target not in trails:
                trails[edge.target] = trails[node], edge
                queue.append(edge.target)
    return []


def _listed(trail: Any) -> list[Edge]:
    edges = []
    while trail is not None:
        trail, edge = trail
        edges.append(edge)
    return edges[::-1]


def _told(result: StepResult, other: StepResult) -> str:
    """The state of `result` in words, with whatever else distinguishes it from `other`."""
    seen, details = result.seen, []
    if seen.reward != other.seen.reward:
        details.append(f"reward {seen.reward}")
    if seen.ended != other.seen.ended:
        details.append("ended" if seen.ended else "not ended")
    if (result.chance, result.widths) != (other.chance, other.widths):
        details.append(f"by draws of probability {result.chance.value}")
    details += [f"{fact} is {fact in seen.facts}" for fact in sorted(seen.facts ^ other.seen.facts)]
    return f"to {quoted(text_of(seen.key))}" + (f" ({', '.join(details)})" if details else "")
