"""The number rules, which all formats share. docs/numbers.md states them for users.

`distributions` is the way in. The modules share these terms:

- A *row* is one state-action pair, and an *entry* is one of its transitions.
- A *spelling* is a number as it was written, and its *size* is the nearest float.
- Its *reading* is the exact fraction that it is taken for.
- Its *radius* bounds how far the reading may be from what was meant. It is 0 for an exact number.
  Floats help to choose it. It is then rounded up to a short decimal, so the ends are rational.
- A row's *miss* is the distance of its sum from 1.
- The *coarseness* of a model is the largest rounding error that its rows' misses are evidence of.
- A *draft* is a set of rows whose numbers have not been read yet.
"""
