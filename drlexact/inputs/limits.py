"""The limits that keep a small file from asking for much time or memory."""

from drlexact.errors import LimitError

MAX_BYTES = 2**30
MAX_EMPTY_ROWS = 1_000_000
# Very regular models pack to between 1/50 and 1/100 with xz, and a run of one byte to 1/1,000.
MAX_PACKING = 200


def require_small(size: int) -> None:
    """Refuse input of more bytes than the limit."""
    if size > MAX_BYTES:
        raise LimitError(f"it is larger than the limit of {MAX_BYTES >> 20:,} MiB")


def require_modest_packing(size: int, packed_size: int, allowance: int) -> None:
    """Refuse data that unpacks to more than `allowance` bytes and to many times its size."""
    require_small(size)
    if size > max(allowance, MAX_PACKING * packed_size):
        raise LimitError(
            f"it unpacks to more than the limit of {MAX_PACKING} times its size; "
            "if that is intended, unpack it first"
        )


def require_filled(claimed: int, what: str, transitions: int) -> None:
    """Refuse a stated number of states or actions that is far beyond what the transitions use."""
    if claimed > 2 * transitions + MAX_EMPTY_ROWS:
        raise LimitError(
            f"it claims {claimed:,} {what}, but its transitions number only {transitions:,}; "
            f"the limit is {MAX_EMPTY_ROWS:,}, and two more for each transition"
        )
