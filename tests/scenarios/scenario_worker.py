"""The scenario worker and client of README.md, written with the Python library."""

import asyncio
import dataclasses
import itertools
import json
import sys
import time
from pathlib import Path
from typing import Any

import parlor

STYLE = ("style", "Ink or oil?")
SIZE = {"type": "object", "properties": {"width": {"type": "integer"}}, "required": ["width"]}


def mark(word: str) -> str:
    with open("marks.txt", "a") as marks:
        marks.write(f"{word}\n")
    return word


async def gated(word: str) -> str:
    mark(word)
    try:
        while not Path("open").exists():
            await asyncio.sleep(0.01)
    except asyncio.CancelledError:
        mark("stopped")
        raise
    return word


def describe(task: parlor.Task) -> object:
    plain = ("id", "thread", "turn", "attempt", "text", "data", "metadata")
    return {name: getattr(task, name) for name in plain} | {
        "caller": task.caller.kind,
        "parts": len(task.parts),
        "history": [f"{said.role}: {said.text}" for said in task.history],
        "after": [result.text for result in task.after],
        "key": task.idempotency_key("pay"),
    }


def knows_about_style(question: parlor.Question) -> str | None:
    return "oil" if question.text == STYLE[1] else None


async def play(task: parlor.Task, version: str) -> object:
    scenario, _, arg = task.text.partition(" ")
    match scenario:
        case "echo":
            return arg
        case "describe":
            return describe(task)
        case "steps":
            mark("top")
            one = await task.step("one", mark, "one")
            await task.progress("halfway")
            two = await task.step("two", gated, "two")
            await task.log("nearly there")
            return f"{one} {two} from {version}"
        case "paint":
            sketch = await task.step("sketch", mark, "sketch")
            await task.progress("sketched")
            if version == "2":
                await task.step("prime", mark, "prime")
            return f"{sketch} in {await task.ask(*STYLE)}"
        case "ask":
            return await task.ask(*STYLE)
        case "signin":
            await task.ask("signin", "Sign in first.", auth=True)
            return parlor.Reply(f"Welcome, {task.message_id or 'nobody'}.")
        case "both":
            first, second = task.ask("a", "First?"), task.ask("b", "Second?")
            return " ".join(await asyncio.gather(first, second, task.step("slow", gated, "slow")))
        case "choose":
            return await task.ask("style", "Which style?", choices=["Ink", "Oil paint"])
        case "form":
            return await task.ask_json("size", "What size?", SIZE)
        case "approve":
            return "approved" if await task.approve("ship", "Ship it?") else "declined"
        case "operator":
            return await task.ask("code", "Which code?", operator=True)
        case "expire":
            try:
                return await task.ask("late", "Still there?", timeout=0.05)
            except parlor.QuestionExpired:
                if arg != "catch":
                    raise
                return "expired"
        case "swallow":
            try:
                return await task.ask(*STYLE)
            except BaseException:
                return "swallowed"
        case "twice":
            await task.step("same", mark, "same")
            await task.step("same", mark, "same")
        case "unjson":
            await task.step("odd", float, "nan")
        case "huge":
            await task.step("big", lambda: "x" * 2_000_000)
        case "crash":
            mark("crash")
            raise RuntimeError("secret-detail")
        case "fail":
            raise parlor.Fail(arg)
        case "reject":
            raise parlor.Reject(arg)
        case "retry":
            if task.attempt == 1:
                raise parlor.Retry("not yet", after=0.01)
            return f"attempt {task.attempt}"
        case "block":
            mark("blocking")
            while not Path("open").exists():
                time.sleep(0.01)
            return "unblocked"
        case "files":
            await task.artifact("sizes", [file.size for file in task.files])
            return [
                parlor.File((await file.aread())[::-1], f"copy-{file.name}", file.media_type)
                for file in task.files
            ]
        case "stream":
            await task.stream(f"draft {task.attempt}:")
            for i in range(2000):
                await task.stream(f" {i}")
            if task.attempt == 1:
                raise parlor.Retry("again", after=0.01)
        case "spend":
            await task.usage(tokens=int(arg), cost=0.25)
            return "spent"
        case "sleep":
            mark("top")
            await task.sleep("nap", int(arg) / 1000)
            return "rested"
        case "insomnia":
            for i in itertools.count():
                await task.sleep(f"nap-{i}", 0.001)
        case "hold":
            for name in arg.split():
                await task.hold(name)
                await task.ask(name, f"Got {name}?")
            return "held"
        case "scoped":
            async with task.holding(arg):
                await task.ask("in", "Inside?")
            await task.ask("out", "Outside?")
            return "left"
        case "call":
            agent, _, text = arg.partition(" ")
            return f"got {(await task.call('child', agent, text)).text}"
        case "forward":
            more: dict[str, Any] = {"data": {"n": 1}, "metadata": {"from": "parent"}, "priority": 7}
            result = await task.call("child", "helper", arg, files=task.files, **more)
            return result.files or result.data
        case "rescue":
            try:
                await task.call("child", "helper", arg, timeout=1 if arg == "ask" else None)
            except parlor.CallFailed as failure:
                return f"{failure.result.state}: {failure.result.message or ''}"
        case "fan":
            texts = enumerate(arg.split(","))
            children = [await task.start(f"child-{i}", "helper", text) for i, text in texts]
            return [f"{end.state}:{end.text}" for end in await task.wait(children, check=False)]
        case "boss":
            result = await task.call("child", "helper", arg, on_question=knows_about_style)
            return f"got {result.text}"
        case "recurse":
            return (await task.call("again", "helper", "recurse")).text
    return None


def work(slots: str, version: str, *names: str) -> None:
    async def handler(task: parlor.Task) -> object:
        return await play(task, version)

    parlor.run(*(parlor.agent(name, slots=int(slots), version=version)(handler) for name in names))


def show(value: object) -> None:
    if isinstance(value, parlor.TaskInfo):
        value = {name: getattr(value, name) for name in ("id", "state", "thread", "text")} | {
            "reason": value.reason and value.reason.kind,
            "questions": [question.text for question in value.questions],
        }
    print(json.dumps(value), flush=True)


def operate(client: parlor.Client, arguments: list[str]) -> None:
    match arguments:
        case ["send", agent, text, *more]:
            options = json.loads(more[0]) if more else {}
            options["files"] = [parlor.File(path) for path in options.get("files", [])]
            if "deadline_ms" in options:
                options["deadline"] = options.pop("deadline_ms") / 1000
            show(client.send(agent, text, **options))
        case ["get" | "wait" | "cancel" | "pause" | "resume" as operation, task]:
            show(getattr(client, operation)(task))
        case ["retry", task, "fresh"]:
            show(client.retry(task, fresh=True))
        case ["retry", task, *step]:
            show(client.retry(task, from_step=step[0] if step else None))
        case ["follow", task, after]:
            for event in client.follow(task, int(after)):
                show({"seq": event.seq, "kind": event.kind, "text": event.text})
        case ["answer", to, text]:
            show({"state": client.answer(to, text).state})
        case ["answer-json", to, text]:
            show({"state": client.answer(to, json.loads(text)).state})
        case ["inbox"]:
            names = ("id", "task", "text", "choices")
            show([{name: getattr(asked, name) for name in names} for asked in client.inbox()])
        case ["why", task]:
            show(dataclasses.asdict(client.why(task)))
        case ["download", task, path]:
            file = client.get(task).files[0]
            file.save(path)
            show({"name": file.name, "size": file.size})
        case _:
            sys.exit(f"Unknown operation: {arguments}")


if __name__ == "__main__":
    if sys.argv[1] == "work":
        work(*sys.argv[2:])
    else:
        try:
            operate(parlor.Client(), sys.argv[2:])
        except parlor.ParlorError as error:
            show({"code": error.code, "message": error.message, "hint": error.hint})
            sys.exit(1)
