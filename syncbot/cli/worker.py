"""`python -m syncbot.cli.worker FOLDER` does one task. syncbot starts it, perhaps behind a wrapper or Slurm."""

import gc
import os
import select
import signal
import sys
from pathlib import Path

from syncbot.errors import Exit, SyncbotError


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print(__doc__, file=sys.stderr)
        return Exit.BAD_INPUT
    # Searching for cycles among freshly imported modules, and again at exit, would only slow a short job down.
    gc.set_threshold(200_000)
    from syncbot.runner.worker.main import serve

    gc.freeze()
    # A signal is only noted, so that a second one cannot break into the clean-up after the first.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: signals.append(received))
    # The pipe breaks when syncbot dies, even of SIGKILL.
    listener = select.poll()
    listener.register(sys.stdout, 0)

    def watch() -> None:
        if signals or listener.poll(0):
            raise KeyboardInterrupt

    try:
        serve(Path(arguments[0]), dict(os.environ), sys.stdout.buffer, sys.stderr.buffer, watch)
    except (KeyboardInterrupt, BrokenPipeError):
        return Exit.INTERRUPTED
    except (SyncbotError, OSError) as error:
        print(" ".join(str(error).split()), file=sys.stderr)
        return error.exit if isinstance(error, SyncbotError) else Exit.UNAVAILABLE
    return Exit.OK


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
