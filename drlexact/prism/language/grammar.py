"""The tokens and operators of the PRISM language, which conditions are also written in."""

import re

from drlexact.inputs.syntax import NUMBER, Grammar

PRISM = Grammar(
    token=re.compile(
        rf"""(?P<skipped>\s+|//[^\n]*|/\*.*?\*/)
        |(?P<number>{NUMBER})
        |(?P<bool>(?:true|false)\b)
        |(?P<name>[A-Za-z_][A-Za-z0-9_]*)
        |(?P<label>"[^"\n]*")
        |(?P<sign><=>|=>|->|<=|>=|!=|\.\.|.)""",
        re.VERBOSE | re.DOTALL,
    ),
    levels=(
        ("?", ":"), ("=>",), ("<=>",), ("|",), ("&",), ("!",), ("=", "!="), ("<", "<=", ">", ">="),
        ("+", "-"), ("*", "/", "%"), ("^",), ("neg",),
    ),
    prefixes={"!": "!", "-": "neg"},
    synonyms={"^": "pow", "%": "mod"},
    # PRISM and Storm, or their versions, do not agree on these.
    ambiguous={
        ("=>", "=>"), ("*", "%"), ("/", "%"), ("%", "%"), ("^", "%"), ("%", "^"), ("^", "^")
    },
)  # fmt: skip
