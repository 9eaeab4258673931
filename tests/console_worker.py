"""Workers for the console's tests."""

import asyncio
from pathlib import Path

import parlor

SCHEMA = {
    "type": "object",
    "required": ["amount", "method"],
    "properties": {
        "amount": {"type": "number", "minimum": 0},
        "method": {"enum": ["card", "credit"]},
        "reasons": {"type": "array", "items": {"enum": ["late", "broken"]}},
        "code": {"type": "string", "pattern": "^[A-Z]+$"},
    },
}


async def until_written(name):
    while not Path(name).exists():
        await asyncio.sleep(0.02)


@parlor.agent("mirror")
async def mirror(task: parlor.Task) -> object:
    await task.usage(tokens=1_200, cost=0.25)
    return [task.text, *task.files] if task.files else task.text


@parlor.agent("talker")
async def talker(task: parlor.Task) -> None:
    await task.stream("So far, ")
    await until_written("open")
    await task.stream(f"so **good**. You said {len(task.history)} things before.")


@parlor.agent("refunds")
async def refunds(task: parlor.Task) -> object:
    return await task.ask_json("how", "How should it be refunded?", SCHEMA)


parlor.run(mirror, talker, refunds)
