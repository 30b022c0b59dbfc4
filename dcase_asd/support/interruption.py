"""Ctrl-C and SIGTERM. This module imports nothing slow, so that the command can listen for them from its start."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)
was_interrupted = threading.Event()


def interrupt(*_: object) -> None:
    was_interrupted.set()
    raise KeyboardInterrupt


@contextmanager
def interruption_deferred() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM only set the event, and interrupt at the end. A second one interrupts at once.

    A step that is broken off in the middle leaves no state that could be saved.
    """
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    is_main = threading.current_thread() is threading.main_thread()
    handlers = {sign: signal.getsignal(sign) for sign in SIGNALS if is_main}
    signs = [sign for sign, handler in handlers.items() if handler in (interrupt, signal.default_int_handler)]
    try:
        for sign in signs:
            signal.signal(sign, on_signal)
        yield stop
    finally:
        for sign in signs:
            signal.signal(sign, handlers[sign])
    if stop.is_set():
        raise KeyboardInterrupt
