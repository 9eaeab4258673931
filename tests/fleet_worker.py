"""Workers for the tests of coordination. The arguments name the agents to serve."""

import asyncio
import itertools
import os
import sys
from pathlib import Path

import parlor


@parlor.agent("ping")
async def ping(task: parlor.Task) -> str:
    return (await task.call("back", "pong", task.text)).text


@parlor.agent("pong")
async def pong(task: parlor.Task) -> str:
    return (await task.call("back", "ping", task.text)).text


@parlor.agent("nagger")
async def nagger(task: parlor.Task) -> None:
    """Starts children for as long as it is let."""
    for number in itertools.count():
        await task.start(str(number), "absent")


@parlor.agent("dozer")
async def dozer(task: parlor.Task) -> None:
    for number in itertools.count():
        await task.sleep(str(number), 0.001)


@parlor.agent("fan")
async def fan(task: parlor.Task) -> None:
    """Given "3 40", waits for 3 children like itself, each of which waits for 40 that never run."""
    width, _, rest = task.text.partition(" ")
    callee = "fan" if rest else "absent"
    starts = (task.start(str(number), callee, rest) for number in range(int(width)))
    await task.wait(await asyncio.gather(*starts))


@parlor.agent("boss")
async def boss(task: parlor.Task) -> str:
    """Wants the hold `desk` before it will deal with its child's question."""

    async def consider(_: parlor.Question) -> None:
        await task.hold("desk")

    return (await task.call("job", "clerk", task.text, on_question=consider)).text


@parlor.agent("flaky", version=os.environ.get("VERSION"))
async def flaky(task: parlor.Task) -> str:
    if Path("fatal").exists():
        os._exit(1)
    if task.text == "poison" or Path("broken").exists():
        raise ConnectionError("the provider is down")
    return task.text


parlor.run(*(globals()[name] for name in sys.argv[1:]))
