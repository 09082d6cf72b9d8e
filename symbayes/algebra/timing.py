"""A limit on the time of work that cannot be asked to stop."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any


class OutOfTime(BaseException):
    """Not an `Exception`, so that SymPy's own handlers let it through."""


def within(seconds: float, work: Callable[[], Any]) -> Any:
    """`work()`, or None if it takes too long. This works in any thread, where a signal would not."""
    thread, lock, running = ctypes.c_ulong(threading.get_ident()), threading.Lock(), [True]

    def interrupt() -> None:
        with lock:
            if running:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(OutOfTime))

    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    try:
        try:
            timer.start()
            return work()
        finally:
            with lock:
                running.clear()
            timer.cancel()
    except OutOfTime:
        return None
