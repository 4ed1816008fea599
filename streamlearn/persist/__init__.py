"""Model files that are written atomically, and checked in full when read."""

from streamlearn.persist._files import load, save

__all__ = ["load", "save"]
