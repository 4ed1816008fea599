"""Model files that are written atomically, checked in full when read, and free of pickle."""

from streamlearn.persist._files import load, save

__all__ = ["load", "save"]
