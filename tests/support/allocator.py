"""Makes NumPy run out of memory on demand, through its own hook for allocators (NEP 49)."""

import contextlib
import ctypes
import math
import sys
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_char_p, c_size_t, c_void_p, py_object

from numpy._core import _multiarray_umath

SET_HANDLER, GET_HANDLER = 304, 305  # their fixed places in NumPy's C interface
CAPSULE = b"mem_handler"
Malloc = CFUNCTYPE(c_void_p, c_void_p, c_size_t)
Calloc = CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_size_t)


class Handler(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, c_void_p) for name in ("context", "malloc", "calloc", "realloc", "free")),
    )


_open = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_wrap = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
_table = ctypes.cast(_open(_multiarray_umath._ARRAY_API, None), ctypes.POINTER(c_void_p))
_set_handler = PYFUNCTYPE(py_object, py_object)(_table[SET_HANDLER])
_usual = Handler.from_address(_open(PYFUNCTYPE(py_object)(_table[GET_HANDLER])(), CAPSULE))
_judges = []


def _guarded(kind, address):
    allocate = PYFUNCTYPE(kind._restype_, *kind._argtypes_)(address)  # NumPy's needs the GIL

    def guarded(context, *sizes):
        refused = _judges and _judges[-1](sys._getframe(1), math.prod(sizes))
        return None if refused else allocate(context, *sizes)

    return kind(guarded)


# Arrays outlive the block that made them, and their handler must too.
_guards = _guarded(Malloc, _usual.malloc), _guarded(Calloc, _usual.calloc)
_handler = Handler.from_buffer_copy(_usual)
_handler.malloc, _handler.calloc = (ctypes.cast(guard, c_void_p) for guard in _guards)
ctypes.pythonapi.Py_IncRef(py_object((_guards, _handler)))
_capsule = _wrap(ctypes.addressof(_handler), CAPSULE, None)


@contextlib.contextmanager
def refusing(refuses):
    """In this block, an array gets no memory if `refuses(asking frame, bytes)` is true."""
    _judges.append(refuses)
    usual = _set_handler(_capsule)
    try:
        yield
    finally:
        _set_handler(usual)
        _judges.pop()
