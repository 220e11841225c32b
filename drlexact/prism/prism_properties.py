"""The properties in the `.props` file beside a PRISM model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from drlexact.errors import InputError, located, unknown
from drlexact.inputs.streams import read_text
from drlexact.prism.language import questions
from drlexact.prism.language.expressions import ONE, TRUE, Expression
from drlexact.prism.language.program import Program, Question, Reward
from drlexact.prism.language.syntax import Tokens
from drlexact.prism.prism_syntax import PrismFile, parse_definition

_SUFFIXES = (".props", ".pctl", ".prctl")
_OPERATORS = {
    f"{kind}{way}": (kind, way)
    for kind in ("P", "R", "T", "S", "LRA")
    for way in ("", "min", "max")
}
_BOUNDS = ("<", "<=", ">", ">=")
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class PrismProperty:
    """The property with a given name, or at a given place in the file, counted from 1.

    The constants, formulas and labels of its file are added to `model`. Its `open_constants` need
    values only if this property uses them.
    """

    def __init__(self, model_path: Path, model: PrismFile, name: str) -> None:
        self._path = _path_beside(model_path)
        with located(self._path.name):
            self._tokens = tokens = Tokens(read_text(self._path))
            known = set(model.open_constants)
            with tokens.locating():
                found = list(_properties(tokens, model))
            self.open_constants = model.open_constants.keys() - known
            spans = {str(number): span for number, (_, span) in enumerate(found, 1)}
            names = [own or number for (own, _), number in zip(found, spans)]
            if names.count(name) > 1:
                raise InputError(f"two properties are named {name}")
            if (span := (spans | dict(found)).get(name)) is None:
                raise unknown("property", name, names)
        self._span = span

    def question(self, program: Program) -> Question:
        tokens = self._tokens.within(self._span)
        with located(self._path.name), tokens.locating():
            return _Parser(tokens, program).question()


def _path_beside(model: Path) -> Path:
    """For `coin.2.nm`, that is `coin.2.props` or else `coin.props`, which a family shares."""
    stems = dict.fromkeys((model.stem, model.name.partition(".")[0]))
    for path in (model.with_name(stem + suffix) for stem in stems for suffix in _SUFFIXES):
        if path.exists():
            return path
    raise InputError(f"its properties belong in {model.stem}.props beside it, which does not exist")


def _properties(tokens: Tokens, model: PrismFile) -> Iterator[tuple[str, slice]]:
    """The name and the tokens of each. One ends at a semicolon, or with a complete line."""
    while tokens.peek().kind != "end":
        if parse_definition(tokens, model) or tokens.accept(";"):
            continue
        name = ""
        if tokens.peek().kind == "label" and tokens.peek(1).text == ":":
            name = tokens.take("label")
            tokens.next()
        first, depth = tokens.position, 0
        while tokens.peek().text not in ("", ";"):
            last = tokens.next()
            depth += _BRACKETS.get(last.text, 0)
            is_complete = not depth and (last.text in ("]", ")") or last.kind != "sign")
            if is_complete and tokens.peek().kind != "sign" and tokens.peek().line > last.line:
                break
        yield name, slice(first, tokens.position)


class _Parser:
    def __init__(self, tokens: Tokens, program: Program) -> None:
        self._tokens, self._program = tokens, program

    def question(self) -> Question:
        tokens = self._tokens
        function = "values"
        if is_filtered := tokens.accept("filter", "("):
            questions.require_plain_filter(function := tokens.take("name"))
            tokens.expect(",")
        question = self._query()
        if is_filtered and not tokens.accept(",", '"init"', ")"):
            raise questions.refusal("its filter is over other states than the initial ones")
        if tokens.peek().kind != "end":
            raise questions.refusal("it combines a value with something else")
        return replace(question, filter=function)

    def _query(self) -> Question:
        tokens = self._tokens
        if tokens.peek().text not in _OPERATORS:
            raise questions.refusal("it is not one P, R, T, S or LRA operator")
        kind, way = _OPERATORS[tokens.next().text]
        reward = self._reward() if kind == "R" else None
        if not way and tokens.peek().text in ("min", "max"):
            way = tokens.next().text
        if tokens.peek().text in _BOUNDS:
            raise questions.refusal(questions.COMPARES)
        tokens.expect("=", "?", "[")
        if not (way or self._program.is_chain):
            raise questions.refusal("it says neither min nor max, which an MDP needs")
        question = self._path(kind, way == "min", reward)
        if tokens.peek().text == "{":
            raise questions.refusal("it has a filter in braces")
        if tokens.peek().text == "|" or tokens.peek().kind == "name":
            raise questions.refusal(questions.OTHER_PATH)
        tokens.expect("]")
        return question

    def _path(self, kind: str, minimize: bool, reward: Reward | None) -> Question:
        tokens = self._tokens
        if kind in ("S", "LRA"):
            return questions.share_of_time(self._condition(), minimize)
        if kind == "R" and (tokens.accept("S") or tokens.accept("LRA")):
            return Question(minimize, reward=reward)
        if kind != "P":
            if not tokens.accept("F"):
                is_total = (tokens.peek().text, tokens.peek(1).text) == ("C", "]")
                raise questions.refusal(questions.NO_GOAL if is_total else questions.BOUNDED)
            return Question(minimize, self._condition(), reward=reward or Reward(ONE))
        if tokens.accept("G"):
            return questions.always(self._condition(), minimize)
        before = TRUE
        if not tokens.accept("F"):
            before = self._condition()
            if not tokens.accept("U"):
                raise questions.refusal(questions.OTHER_PATH)
        return questions.until(before, self._condition(), minimize)

    def _reward(self) -> Reward:
        """Without a name or a number, a property is about the first structure."""
        tokens, rewards = self._tokens, self._program.rewards
        numbered = {str(number): reward for number, reward in enumerate(rewards.values(), 1)}
        known, name = numbered, "1"
        if tokens.accept("{"):
            if tokens.peek().kind == "label":
                known, name = dict(rewards), tokens.take("label")
            else:
                name = str(self._program.scope.integer(tokens.expression()))
            tokens.expect("}")
        if name not in known:
            raise unknown("reward structure", name, rewards)
        with located("its reward structure"):
            return known[name]()

    def _condition(self) -> Expression:
        tokens, scope = self._tokens, self._program.scope
        if tokens.peek().text in (*_BOUNDS, "=", "[", "{", "^"):
            raise questions.refusal(questions.BOUNDED)
        ahead = depth = 0
        while (word := tokens.peek(ahead).text) not in ("", "]", "U"):
            if word not in scope.names and word in (*_OPERATORS, "E", "A", "filter"):
                raise questions.refusal(questions.NESTED)
            if word not in scope.names and word in ("X", "F", "G", "W"):
                raise questions.refusal(questions.OTHER_PATH)
            ahead, depth = ahead + 1, depth + _BRACKETS.get(word, 0)
        if word == "U" and depth:
            raise questions.refusal(questions.OTHER_PATH)
        return scope.condition(tokens.expression())
