"""The process in which Storm looks for a model's states. It is run as a script, with a folder.

It reads model.jani there and leaves states.umb. It imports nothing else, so that it starts quickly.
"""

import os
import signal
import sys
import threading

OUT_OF_MEMORY = 3
_MAX_BYTES = 8 * 2**30


def _end_with_parent() -> None:
    """The parent holds standard input open, so the end of input means that it has gone."""
    if sys.platform == "linux":
        import ctypes

        # Storm holds Python's lock while it works, so a thread could not act. The kernel can.
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG

    def wait() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _limit_memory() -> None:
    """A model without end must not take all the machine's memory."""
    if sys.platform == "linux":
        import resource

        most = min(_MAX_BYTES, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2)
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or soft > most:
            resource.setrlimit(resource.RLIMIT_AS, (most, hard))


def _build(folder: str) -> None:
    import stormpy

    program = stormpy.parse_jani_model(os.path.join(folder, "model.jani"))[0]
    options = stormpy.BuilderOptions()
    options.set_build_state_valuations()
    model = stormpy.build_model(program, options=options)
    writing = stormpy.io.UmbExportOptions()
    writing.compression = stormpy.io.CompressionMode.NO_COMPRESSION
    stormpy.io.export_to_umb(model, os.path.join(folder, "states.umb"), options=writing)


if __name__ == "__main__":
    _end_with_parent()
    _limit_memory()
    try:
        _build(sys.argv[1])
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    os._exit(0)  # Freeing the model piece by piece would only take time.
