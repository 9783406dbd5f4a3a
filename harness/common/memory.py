"""Peak memory measurement for a block of code."""

import threading
from typing import Self

import psutil

_SAMPLE_INTERVAL_SECONDS = 0.05


class PeakMemoryMonitor:
    """Context manager that records the peak resident set size of the process in `peak_megabytes`.

    A background thread samples it, because the operating system's peak cannot be reset for each fit.
    """

    def __init__(self) -> None:
        self.peak_megabytes = 0.0
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._sample_memory, daemon=True)

    def _sample_memory(self) -> None:
        process = psutil.Process()
        while True:
            self.peak_megabytes = max(self.peak_megabytes, process.memory_info().rss / 2**20)
            if self._stop_event.wait(_SAMPLE_INTERVAL_SECONDS):
                return

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stop_event.set()
        self._thread.join()
