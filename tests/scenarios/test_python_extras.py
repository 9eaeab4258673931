"""What only the Python library has, against the real binary."""

import asyncio
import threading
from datetime import datetime, timedelta, timezone

import parlor
import pytest
from harness import PATIENCE, until

AGENTS = """
[agents.painter]
kind = "worker"
calls = ["critic"]

[agents.critic]
kind = "worker"
"""


@parlor.agent("critic")
def critic(task: parlor.BlockingTask) -> str:
    return task.ask("tone", "Kind or harsh?") if task.data else f"nice {task.text}"


def serving(hub, test, *agents):
    """Runs an async test with a client, beside a worker on the same loop."""

    async def main():
        worker = asyncio.create_task(parlor.serve(*agents, url=hub.url, token=hub.token, grace=0))
        try:
            async with parlor.AsyncClient(hub.url, hub.token) as client:
                await asyncio.wait_for(test(client), PATIENCE)
        finally:
            worker.cancel()
            await asyncio.wait([worker])

    asyncio.run(main())


def test_a_plain_handler_and_the_async_client_do_everything(hub):
    @parlor.agent("painter")
    def painter(task: parlor.BlockingTask) -> list[object]:
        size = task.step("measure", lambda: len(task.files[0].read()))
        task.progress("measured")
        task.stream("wet", "notes")
        task.usage(tokens=1)
        with task.holding("easel"):
            task.sleep("dry", timedelta(milliseconds=1))
        child = task.start("review", "critic", data=True, on_question=lambda _: "kind")
        [review] = task.wait([child])
        width = task.ask_json("width", "How wide?", {"type": "integer"})
        return [parlor.File(b"png", "cat.png"), {"facts": [size, review.text, width]}]

    async def test(client):
        tomorrow = datetime.now(timezone.utc) + timedelta(days=1)
        files = [parlor.File(b"x" * 100_000, "photo")]
        task = await client.send("painter", files=files, deadline=tomorrow)
        assert abs(task.deadline - tomorrow) < timedelta(seconds=1)
        events = [event async for event in client.follow(task)]
        assert [event.text for event in events if event.kind == "progress"] == ["measured"]
        assert (await client.why(task)).chain[0].reason == "question"
        assert (await client.pause(task)).reason.kind == "paused"
        assert (await client.resume(task)).reason.kind == "question"
        assert (await client.cancel(task)).ended

        task = await client.wait(await client.retry(task))
        [question] = await client.inbox()
        await client.answer(question, 12)
        await client.wait(task)
        done = await client.get(task.id)
        assert done.data == {"facts": [100_000, "kind", 12]}
        assert await done.files[0].aread() == b"png"

    serving(hub.start(AGENTS), test, painter, critic)


def test_a_cancelled_thread_is_told_and_does_not_keep_the_slot(hub):
    entered, told, release = threading.Event(), threading.Event(), threading.Event()

    @parlor.agent("painter", slots=1)
    def painter(task: parlor.BlockingTask) -> str:
        if task.text == "slow":
            entered.set()
            until(lambda: task.stopped)
            told.set()
            release.wait()
        return "done"

    async def test(client):
        slow = await client.send("painter", "slow")
        await asyncio.to_thread(entered.wait, PATIENCE)
        await client.cancel(slow)
        assert await asyncio.to_thread(told.wait, PATIENCE)
        assert (await client.wait(await client.send("painter", "quick"))).text == "done"
        release.set()

    serving(hub.start(AGENTS), test, painter)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda task: task.stream("text", name=""), "artifact name"),
        (lambda _: [parlor.File(b"")] * 1001, "1000 parts"),
        (lambda _: "x" * 2_000_000, "max_body"),
    ],
    ids=["stream", "parts", "text"],
)
def test_a_result_that_is_refused_fails_the_task_and_says_why(hub, misuse, words):
    async def test(client):
        task = await client.wait(await client.send("painter", "x"))
        assert (task.state, task.turns) == ("failed", 1)
        assert words in task.error.message

    serving(hub.start(AGENTS, 'max_body = "1MiB"'), test, parlor.agent("painter")(misuse))
