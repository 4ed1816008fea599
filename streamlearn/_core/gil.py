"""For compiled loops that hold the GIL through a whole batch."""


def take_turns() -> None:
    """Let waiting threads and signal handlers run, as Python does on entering any function.

    An empty `with nogil` would not do: it takes the GIL back before a waiting thread has woken,
    and makes that thread begin its wait again.
    """
