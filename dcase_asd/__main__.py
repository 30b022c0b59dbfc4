"""The start of the `dcase-asd` command. It listens for Ctrl-C before it imports anything slow."""

import signal
import sys

from dcase_asd.support.interruption import SIGNALS, interrupt, was_interrupted

_STOPPED = 130


def main() -> None:
    try:
        for sign in SIGNALS:  # a scheduler's SIGTERM takes the same orderly way out, which saves a checkpoint
            if signal.getsignal(sign) is not signal.SIG_IGN:
                signal.signal(sign, interrupt)
        from dcase_asd.cli import app

        app.main()
    except BaseException:  # a library that is stopped while it loads may raise anything
        if not was_interrupted.is_set():
            raise
        sys.exit(_STOPPED)
    finally:
        for sign in SIGNALS:  # Python's own clean-up would print a traceback too
            signal.signal(sign, signal.SIG_DFL)


if __name__ == "__main__":
    main()
