"""The part in a round of the ranks other than 0."""

from collections import deque

from gms_hpc.core.task_context import TaskCancelled
from gms_hpc.parallel.chunk_runner import ChunkRunner
from gms_hpc.parallel.communicator import Communicator, wait_until
from gms_hpc.parallel.messages import ChunkRequest, ControlMessage, WorkAssignment, WorkerExit
from gms_hpc.parallel.rank_context import RankContext


class Worker:
    """Computes the chunks that rank 0 sends through `communicator`. `context` is the rank's outside rounds."""

    def __init__(self, communicator: Communicator, context: RankContext) -> None:
        self._communicator = communicator
        self._context = context
        self._inbox: deque[ChunkRequest | ControlMessage] = deque()

    def run_round(self, assignment: WorkAssignment) -> None:
        """Compute the chunks of `assignment` that rank 0 sends, until it has no more."""
        with ChunkRunner(assignment, self._communicator.rank, self._context, self) as runner:
            while True:
                wait_until(self.poll_messages)
                message = self._inbox.popleft()
                if not isinstance(message, ChunkRequest):
                    break
                self._communicator.send_message(0, runner.run_chunk(message))
        self._communicator.send_message(0, WorkerExit(runner.error, runner.take_ranges()))
        wait_until(lambda: ControlMessage.ROUND_END in self._receive_messages())

    def poll_messages(self) -> bool:
        """Return whether a message is waiting. Raise `TaskCancelled` after STOP or a signal."""
        if ControlMessage.STOP in self._receive_messages() or self._context.signals.received_signal:
            raise TaskCancelled
        return bool(self._inbox)

    def _receive_messages(self) -> deque[ChunkRequest | ControlMessage]:
        while received := self._communicator.poll_message():
            self._inbox.append(received[1])
        return self._inbox
