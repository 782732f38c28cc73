"""Map a function over a stream on forked processes, in order and in bounded memory."""

import ctypes
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from relix.errors import Error

Item = TypeVar("Item")
Result = TypeVar("Result")

PR_SET_PDEATHSIG = 1
_work: Callable[[Any], Any]


def _start(work: Callable[[Any], Any]) -> None:
    """The work is inherited, not pickled. A worker ends with its parent, which a closed pipe may end at once."""
    global _work
    _work = work
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _do(item: Any) -> Any:
    return _work(item)


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item], processes: int) -> Iterator[Result]:
    waiting: deque[Future[Result]] = deque()
    try:
        with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start, (work,)) as pool:
            for item in items:
                waiting.append(pool.submit(_do, item))
                if len(waiting) > 2 * processes:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    except BrokenProcessPool as error:
        raise Error("a worker was killed, perhaps for lack of memory; try fewer --threads") from error
