"""A worker whose every step leaves a line in a ledger that outlives it."""

import asyncio
import os
import uuid

import parlor


async def work(task, step):
    with open("ledger", "a") as ledger:
        ledger.write(f"{task.id} {step}\n")
    while task.text == "gated" and step == "second" and not os.path.exists("open"):
        await asyncio.sleep(0.05)
    return uuid.uuid4().hex


@parlor.agent("clerk", slots=4)
async def clerk(task):
    first = await task.step("first", work, task, "first")
    answer = await task.ask("name", "Which name?")
    await task.step("second", work, task, "second")
    return f"{task.text} {answer} {first}"


parlor.run(clerk)
