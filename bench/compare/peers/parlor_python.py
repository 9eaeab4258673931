"""The worker on Parlor. Usage: python -m peers.parlor_python FOLDER STEP_SECONDS"""

import asyncio
import os
import sys

import parlor

from peers.function import AFTER_QUESTION, BEFORE_QUESTION, QUESTION, summary


async def work(step: int) -> int:
    if step_s := float(sys.argv[2]):
        await asyncio.sleep(step_s)
    return step


@parlor.agent("worker", slots=64)
async def worker(task: parlor.Task) -> str:
    async def do_steps(steps: tuple[int, ...]) -> None:
        for step in steps:
            await task.step(f"step-{step}", work, step)
            await task.progress(f"step {step}/4")

    await do_steps(BEFORE_QUESTION)
    answer = await task.ask("length", QUESTION)
    await do_steps(AFTER_QUESTION)
    return summary(answer)


os.chdir(sys.argv[1])
print("ready", flush=True)
parlor.run(worker)
