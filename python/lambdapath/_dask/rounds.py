"""Runs several solvers in step, so that one pass over the rows answers them all."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

Exchange = Callable[[bytes], bytes]


class _AbandonedError(Exception):
    """Ends a solver whose result is no longer wanted."""


def in_step[T](
    solvers: Sequence[Callable[[Exchange, Callable[[], None]], T]],
    answer: Callable[[dict[int, bytes]], list[bytes]],
) -> list[T]:
    """Return what each solver(exchange, poll) returns. A solver must call poll now and then.

    Once every solver that is still running has sent a request, answer({solver: request}) gives the
    replies. It runs on this thread, where Ctrl-C arrives.
    """
    posts: SimpleQueue[tuple[int, bytes | None]] = SimpleQueue()
    replies: list[SimpleQueue[bytes | None]] = [SimpleQueue() for _ in solvers]
    abandoned = False

    def poll() -> None:
        if abandoned:
            raise _AbandonedError

    def start(pool: ThreadPoolExecutor, index: int) -> Future[T]:
        def exchange(request: bytes) -> bytes:
            posts.put((index, request))
            if (reply := replies[index].get()) is None:
                raise _AbandonedError
            return reply

        future = pool.submit(solvers[index], exchange, poll)
        future.add_done_callback(lambda _: posts.put((index, None)))
        return future

    with ThreadPoolExecutor(len(solvers)) as pool:
        try:
            futures = [start(pool, index) for index in range(len(solvers))]
            running = len(futures)
            while running:
                requests = {}
                for index, request in sorted(posts.get() for _ in range(running)):
                    if request is None:
                        futures[index].result()  # Raises if the solver has failed.
                    else:
                        requests[index] = request
                running = len(requests)
                for index, reply in zip(
                    requests, answer(requests) if requests else (), strict=True
                ):
                    replies[index].put(reply)
            return [future.result() for future in futures]
        finally:
            abandoned = True
            for queue in replies:
                queue.put(None)
