"""The worker on NATS, and its caller. Usage: python -m peers.nats_python PORT STEP_SECONDS MODE

MODE is "core" or "jetstream". With JetStream all eight messages of a task are acknowledged
publishes to one file stream, and tasks come from a durable pull consumer with a 5 s ack wait.
Subjects are task.ID, answer.ID and event.ID.KIND, where ID is CALLER.NUMBER.
"""

import asyncio
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import nats
from handoff_client import TIMEOUT_S, Caller, Hook, check_result, new_answer
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig, StorageType
from nats.js.errors import NotFoundError

from peers.function import work

STREAM = "HANDOFF"
ACK_WAIT_S = 5


async def dial(port: int) -> Client:
    async def ignore(_error: Exception) -> None:
        """Reconnection errors are expected in the kill tests; tasks report their own failures."""

    return await nats.connect(f"nats://127.0.0.1:{port}", reconnect_time_wait=1, error_cb=ignore)


def publisher(client: Client, durable: bool) -> Callable[[str, bytes], Awaitable[object]]:
    return client.jetstream().publish if durable else client.publish


class Worker:
    def __init__(self, client: Client, step_s: float, durable: bool) -> None:
        self._client, self._step_s, self._durable = client, step_s, durable
        self._publish = publisher(client, durable)
        self._answers: dict[str, asyncio.Queue[str]] = {}
        self._running: dict[asyncio.Task[None], Msg] = {}

    async def serve(self) -> None:
        await self._client.subscribe("answer.>", cb=self._on_answer)
        if not self._durable:
            await self._client.subscribe("task.>", queue="workers", cb=self._on_task)
            await self._client.flush()
            print("ready", flush=True)
            await asyncio.Event().wait()
        js = self._client.jetstream()
        subjects = ["task.>", "answer.>", "event.>"]
        await js.add_stream(name=STREAM, subjects=subjects, storage=StorageType.FILE)
        config = ConsumerConfig(ack_wait=ACK_WAIT_S)
        tasks = await js.pull_subscribe("task.>", "workers", STREAM, config)
        print("ready", flush=True)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._heartbeat())
            while not self._client.is_closed:
                with suppress(TimeoutError, nats.errors.Error):
                    # A larger batch would wait to fill and add latency.
                    for message in await tasks.fetch(1, timeout=1):
                        await self._on_task(message)

    async def _heartbeat(self) -> None:
        while not self._client.is_closed:
            await asyncio.sleep(ACK_WAIT_S / 3)
            for message in list(self._running.values()):
                await message.in_progress()

    async def _on_answer(self, message: Msg) -> None:
        if waiting := self._answers.get(message.subject.removeprefix("answer.")):
            waiting.put_nowait(message.data.decode())

    async def _on_task(self, message: Msg) -> None:
        running = asyncio.create_task(self._run(message))
        self._running[running] = message
        running.add_done_callback(self._running.pop)

    async def _run(self, message: Msg) -> None:
        task_id = message.subject.removeprefix("task.")
        answers = self._answers[task_id] = asyncio.Queue()

        async def report(_step: int, text: str) -> None:
            await self._publish(f"event.{task_id}.progress", text.encode())

        async def stored_answer() -> str:
            with suppress(NotFoundError):
                stored = await self._client.jetstream().get_last_msg(STREAM, f"answer.{task_id}")
                return (stored.data or b"").decode()
            return ""

        async def ask(question: str) -> str:
            redelivered = self._durable and message.metadata.num_delivered > 1
            if redelivered and (answer := await stored_answer()):
                return answer
            await self._publish(f"event.{task_id}.question", question.encode())
            # Giving up stops the heartbeats, so an answer missed during an outage is found
            # in the stream after the redelivery.
            async with asyncio.timeout(ACK_WAIT_S):
                return await answers.get()

        try:
            result = await work(self._step_s, report, ask)
            await self._publish(f"event.{task_id}.result", result.encode())
            if self._durable:
                await message.ack()
        finally:
            self._answers.pop(task_id, None)


class NatsCaller:
    def __init__(self, client: Client, durable: bool) -> None:
        self._name, self._count = uuid.uuid4().hex[:8], 0
        self._client, self._publish = client, publisher(client, durable)
        self._events: asyncio.Queue[Msg] = asyncio.Queue()

    async def listen(self) -> None:
        await self._client.subscribe(f"event.{self._name}.>", cb=self._events.put)
        await self._client.flush(int(TIMEOUT_S))

    async def __call__(self, hook: Hook | None = None) -> None:
        self._count += 1
        task_id, answer = f"{self._name}.{self._count}", new_answer()
        steps = set[bytes]()  # a redelivered task repeats its steps
        await self._publish(f"task.{task_id}", b"Summarize the report.")
        while True:
            event = await self._events.get()
            about, _, kind = event.subject.removeprefix("event.").rpartition(".")
            if about != task_id:
                continue
            if kind == "result":
                return check_result(len(steps), answer, event.data.decode())
            if hook:
                await hook(kind)
            if kind == "question":
                await self._publish(f"answer.{task_id}", answer.encode())
            else:
                steps.add(event.data)


@asynccontextmanager
async def connect(port: int, count: int, durable: bool) -> AsyncIterator[Sequence[Caller]]:
    """The callers share one connection, as NATS clients in one process do."""
    async with AsyncExitStack() as stack:
        client = await dial(port)
        stack.push_async_callback(client.close)
        callers = [NatsCaller(client, durable) for _ in range(count)]
        for caller in callers:
            await caller.listen()
        yield callers


async def serve(port: str, step_s: str, mode: str) -> None:
    await Worker(await dial(int(port)), float(step_s), mode == "jetstream").serve()


if __name__ == "__main__":
    import uvloop

    uvloop.run(serve(*sys.argv[1:]))
