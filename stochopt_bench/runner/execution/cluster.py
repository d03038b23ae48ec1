"""Runs tasks on a Dask cluster."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

import distributed
import numpy as np

from stochopt_bench.errors import InputError
from stochopt_bench.runner.execution.cluster_worker import (
    Assignment,
    SentArray,
    delete_data,
    refuse_mismatch,
    run_assignment,
    versions,
)
from stochopt_bench.runner.execution.tasks import Task
from stochopt_bench.runner.execution.workers import Deliver, Finished, Workers

_CONNECT_SECONDS = 4
_POLL_SECONDS = 0.1
_ATTEMPTS = 3  # in a row, with nothing finished
_BACKLOG = 1000  # tasks with the scheduler at once: enough to make an adaptive cluster grow
_LOST = (CancelledError, distributed.KilledWorker, OSError)

_log = logging.getLogger(__name__)


class Cluster(Workers):
    """Data and code are sent to each worker once, and a task names the pieces that it needs."""

    def __init__(self, scheduler: Any, timeout: float | None) -> None:
        super().__init__(1, timeout)
        if not isinstance(scheduler, str | distributed.Client):
            raise InputError(
                f"scheduler should be an address or a Dask Client, not {type(scheduler).__name__}."
            )
        self._scheduler = scheduler
        self._sent: dict[str | bytes, distributed.Future] = {}
        self._workers: list[dict[str, Any]] = []

    @contextmanager
    def started(self) -> Iterator[None]:
        """Connects, but asks for no worker: an adaptive cluster would drop it while f* is found."""
        with super().started(), ExitStack() as stack:
            self.client = self._connect(stack)
            self._inspect_workers()
            if self.client.amm.running():  # it would delete copies of the data between rounds
                self.client.amm.stop()
                stack.callback(self._quietly, self.client.amm.start)
            stack.callback(self._quietly, self._withdraw)
            yield
            self._quietly(lambda: self.client.run(delete_data, on_error="ignore"))

    def _connect(self, stack: ExitStack) -> distributed.Client:
        if isinstance(self._scheduler, distributed.Client):
            if self._scheduler.status != "running":
                raise InputError("The Dask Client is closed, or has lost its scheduler.")
            return self._scheduler
        try:
            client = distributed.Client(
                self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {self._scheduler}: {error}. Give the address "
                "that `dask scheduler` prints, such as tcp://HOST:8786."
            ) from error
        stack.callback(self._quietly, lambda: client.close(timeout=1))
        return client

    def _quietly(self, action: Callable[[], Any]) -> None:
        if self.client.status == "running":
            with suppress(*_LOST):
                action()

    def _inspect_workers(self) -> None:
        try:  # the scheduler unpickles each task too
            theirs = self.client.run_on_scheduler(versions)
        except (ImportError, AttributeError) as error:
            theirs = error
        refuse_mismatch("scheduler", theirs, versions())
        for worker, theirs in self.client.run(versions, on_error="return").items():
            if not isinstance(theirs, OSError):  # one that has just gone
                refuse_mismatch(f"worker {worker}", theirs, versions())
        self._workers = list(self.client.scheduler_info(n_workers=-1)["workers"].values())
        self.jobs = sum(each["nthreads"] for each in self._workers) or 1

    def wait_for_workers(self) -> bool:
        """Wait until the cluster has a worker. Returns whether its workers were read anew."""
        if self._workers and self.client.nthreads():
            return False
        if not self.client.nthreads():
            _log.warning("Waiting for a worker to join the Dask cluster.")
            self.client.submit(int, pure=False).result()  # an adaptive cluster grows for a task
        self._inspect_workers()
        return True

    @property
    def cores(self) -> int:
        """The threads of all the workers."""
        return self.jobs

    def room(self) -> int:
        """The bytes that one task may take: the lowest of the workers' limits."""
        if not self._workers:
            return sys.maxsize  # nothing is refused until a worker has joined
        limits = [each["memory_limit"] for each in self._workers if each["memory_limit"]]
        return min(limits, default=super().room())

    def share(self) -> int:
        """Half, since Dask pauses a worker that is nearly full."""
        threads = max((each["nthreads"] for each in self._workers), default=1)
        return self.room() // (2 * threads)

    def _withdraw(self) -> None:
        """Cancelling the data cancels every task that needs it."""
        sent, self._sent = list(self._sent.values()), {}
        self.client.cancel(sent)

    def _send(self, name: str | bytes, content: Any) -> distributed.Future:
        if name not in self._sent:
            [self._sent[name]] = self.client.scatter([content], hash=False, direct=False)
        return self._sent[name]

    def _dispatch(self, tasks: Sequence[Task], deliver: Deliver, interrupt: np.ndarray) -> None:
        """Dask reruns the tasks of a lost worker. Data that was lost too is sent again."""
        waiting, fruitless = dict(enumerate(tasks)), 0
        while waiting and not interrupt[0]:
            before = len(waiting)
            try:
                self._attempt(waiting, deliver, interrupt)
            except _LOST as error:
                fruitless = fruitless + 1 if len(waiting) == before else 1
                if interrupt[0] or fruitless == _ATTEMPTS or self.client.status != "running":
                    raise InputError(
                        f"The Dask cluster was lost ({type(error).__name__}). Finished runs are "
                        "stored: run the same command again to resume."
                    ) from error
                with suppress(*_LOST):
                    self._withdraw()
                    self.wait_for_workers()

    def _attempt(self, waiting: dict[int, Task], deliver: Deliver, interrupt: np.ndarray) -> None:
        """Removes each task from `waiting` as it is delivered."""
        unsent, done = deque(waiting), SimpleQueue[distributed.Future]()
        submitted: dict[distributed.Future, int] = {}
        while waiting and not interrupt[0]:
            if unsent and len(submitted) < _BACKLOG and done.empty():
                number = unsent.popleft()
                if refusal := self.breaker.refusal(waiting[number]):
                    deliver(Finished(waiting.pop(number), refusal, 0.0))
                else:
                    submitted[future := self._submit(waiting[number], -number)] = number
                    future.add_done_callback(done.put)
                continue
            try:
                future = done.get(timeout=_POLL_SECONDS)
            except Empty:
                if self.client.status != "running":
                    raise CancelledError from None
                continue
            if future in submitted:
                outcomes, seconds = future.result()
                task = waiting.pop(submitted.pop(future))
                deliver(Finished(task, outcomes, seconds))
                if self.breaker.refusal(task):  # its method is given up
                    hopeless = [f for f, n in submitted.items() if self.breaker.refusal(waiting[n])]
                    unsent.extendleft(map(submitted.pop, hopeless))
                    self.client.cancel(hopeless)

    def _submit(self, task: Task, priority: int) -> distributed.Future:
        whole = self.serializer.serialize(task)
        pieces = [self._send(code, code) for code in (whole.problem, whole.recipes)]
        pieces += [self._send(digest, SentArray(array)) for digest, array in whole.arrays.items()]
        bare = whole._replace(arrays=dict.fromkeys(whole.arrays), problem=b"", recipes=b"")
        assignment = Assignment(bare, versions(), self.timeout)
        return self.client.submit(
            run_assignment, assignment, *pieces, pure=False, priority=priority
        )
