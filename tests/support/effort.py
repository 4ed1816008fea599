"""How hard the randomised tests try."""

import os


def effort(quick, full):
    """The larger count if STREAMLEARN_THOROUGH is set."""
    return full if os.environ.get("STREAMLEARN_THOROUGH") else quick
