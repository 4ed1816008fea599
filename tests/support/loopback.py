"""Stops a process from addressing anything but loopback. Dask's workers preload this module."""

import sys

LOOPBACK = ("127.0.0.1", "localhost", "::1")
addressed = set()
_watching = False


def _audit(event, arguments):
    if not _watching:
        return
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        if not isinstance(arguments[1], tuple):  # the path of a Unix socket
            return
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    addressed.add(host)
    if host not in LOOPBACK:
        raise PermissionError(f"{event} for {host!r}, which is not loopback")


def watch(on):
    global _watching
    _watching = on


def hosts():
    return addressed


def dask_setup(worker):
    watch(True)


sys.addaudithook(_audit)
