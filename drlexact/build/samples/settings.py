"""The options for samples."""

from fractions import Fraction
from typing import NamedTuple, get_args

from gmpy2 import mpq

from drlexact.build.samples.sampling import read_range
from drlexact.build.source import Options, Support
from drlexact.errors import Option, located, unknown
from drlexact.inputs.numbers import proportion

DEFAULT_CONFIDENCE = "0.99"


class Settings(NamedTuple):
    """The options, checked. `load` documents them."""

    confidence: Fraction
    has_seen_all: bool
    reward_range: tuple[mpq, mpq] | None


def read_settings(options: Options) -> Settings:
    options.refuse("normalize")
    support = "open" if options.support is None else options.support
    if support not in get_args(Support):
        with located(Option("support")):
            raise unknown("value", support, get_args(Support))
    confidence = DEFAULT_CONFIDENCE if options.confidence is None else options.confidence
    with located(Option("reward_range")):
        span = read_range(options.reward_range)
    return Settings(proportion("confidence", confidence), support == "seen", span)
