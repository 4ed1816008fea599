"""The error for a label that has no open event."""

from collections.abc import Hashable


class UnknownKeyError(KeyError, ValueError):
    """No open event has this key: it was never asked, it has its label, or its wait is over."""

    __module__ = "streamlearn.events"
    __str__ = ValueError.__str__  # KeyError's would quote the message


def closed_key(key: Hashable, has_wait: bool) -> UnknownKeyError:
    causes = "it has its label already" + (", or its wait is over" if has_wait else "")
    return UnknownKeyError(
        f"no open event has the key {key!r}: it was never asked, or {causes}. See `pending`"
    )
