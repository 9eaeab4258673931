"""The agents that the benchmarks drive."""

import asyncio
import os
import sys
import time

import parlor


@parlor.agent("parent")
async def parent(task: parlor.Task) -> str:
    children = [await task.start(f"child-{n}", "leaf", str(n)) for n in range(int(task.text))]
    return str(len(await task.wait(children)))


@parlor.agent("leaf", slots=64)
async def leaf(task: parlor.Task) -> str:
    return task.text


@parlor.agent("victim", slots=1)
async def victim(task: parlor.Task) -> str:
    """Hangs in its first attempt, and in its second gives the time at which that began."""
    began = time.time()
    await task.step("first", str, "saved")
    if task.attempt == 1:
        await task.progress(str(os.getpid()))
        await task.step("second", asyncio.Event().wait)
    return str(began)


parlor.run(*(agent for agent in (parent, leaf, victim) if agent.name in sys.argv[1:]))
