"""The agent `writer`, which does what its task's text names."""

import asyncio
import json
from pathlib import Path

import parlor


async def gate(name):
    while not Path(name).exists():
        await asyncio.sleep(0.02)


async def stream(task):
    await task.stream("Once ")
    await gate("open")
    await task.stream("upon a time.")


async def redraft(task):
    await task.stream("A false start")
    await gate("open")
    return "The real thing."


async def forms(task):
    size = {"type": "object", "properties": {"width": {"type": "integer"}}, "required": ["width"]}
    answers = await asyncio.gather(
        task.ask("style", "Which style?", choices=["ink", "oil"], timeout=3600),
        task.ask_json("size", "How large?", size),
        task.approve("spend", "May I buy paint?"),
    )
    return json.dumps(answers)


async def hurry(task):
    try:
        return await task.ask("quick", "Quick?", timeout=1)
    except parlor.QuestionExpired:
        return "Too late."


async def files(task):
    await task.artifact("table", {"rows": 2})
    await task.artifact(
        "small", parlor.File(b"x" * 100_000, name="small.png", media_type="image/png")
    )
    await task.artifact("large", parlor.File(b"y" * 5_000_000, name="large.html"))
    return "\u2028\x01" * 1_500_000


async def crash(task):
    raise RuntimeError("the password is heron")


async def decline(task):
    raise parlor.Reject("I do not do that.")


async def echo(task):
    files = [[file.name, file.media_type, file.size] for file in task.files]
    return json.dumps([task.text, files, task.metadata, len(task.history)])


@parlor.agent("writer")
async def writer(task: parlor.Task):
    known = {each.__name__: each for each in (stream, redraft, forms, hurry, files, crash, decline)}
    return await known.get(task.text, echo)(task)


parlor.run(writer)
