"""Runs a function in a process of its own, so that a crash or a hang fails just one test."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor

HANG_SECONDS = 180


def _exit_if_hung():
    watchdog = threading.Timer(HANG_SECONDS, os._exit, [1])
    watchdog.daemon = True
    watchdog.start()


def run_apart(function, *arguments, method="spawn"):
    """Return function(*arguments), or raise what it raised. The child inherits os.environ."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(method), _exit_if_hung) as pool:
        return pool.submit(function, *arguments).result()
