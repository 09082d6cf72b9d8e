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

    class Late(OutOfTime):
        """Each limit has its own, so that an inner one lets an outer one through."""

    thread, lock, done = ctypes.c_ulong(threading.get_ident()), threading.Lock(), threading.Event()

    def interrupt() -> None:
        """Again and again, since an exception that lands in a finaliser is lost."""
        wait = seconds
        while not done.wait(wait):
            with lock:
                if not done.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Late))
            wait = 0.25

    try:
        try:
            threading.Thread(target=interrupt, daemon=True).start()
            return work()
        finally:
            with lock:
                done.set()
    except Late:
        return None
    finally:
        done.set()  # again, for an interruption may have landed in the first attempt
