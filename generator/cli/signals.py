"""Makes Ctrl-C and SIGTERM end a command by unwinding it, so that containers and temporary files are removed."""

import os
import signal
import sys
import threading


def unwind_on_signals() -> None:
    """The kernel may give a signal to any thread, but Python acts on it only when the main thread runs.

    That one may be waiting for the others with no time limit. So after each signal it is woken, with a harmless one.
    """
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    signal.signal(signal.SIGURG, lambda *_: None)
    arrived, announce = os.pipe()
    os.set_blocking(announce, False)
    signal.set_wakeup_fd(announce, warn_on_full_buffer=False)
    main_thread = threading.get_ident()

    def wake() -> None:
        for (number,) in iter(lambda: os.read(arrived, 1), b""):
            if number != signal.SIGURG:
                signal.pthread_kill(main_thread, signal.SIGURG)

    threading.Thread(target=wake, daemon=True).start()
