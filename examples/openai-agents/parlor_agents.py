"""Runs an OpenAI Agents SDK agent as a Parlor task. Copy this file beside your agent."""

import asyncio
import itertools
from typing import Any

import parlor
from agents import Agent, RunConfig, Runner, RunState
from pydantic_core import to_jsonable_python


async def run_agent(task: parlor.Task, agent: Agent[Any], config: RunConfig | None = None) -> Any:
    """Gives the agent's final output. Each stretch of the run, up to its approvals, is one step."""

    async def stretch(paused: dict[str, Any] | None, approvals: list[bool]) -> dict[str, Any]:
        start: str | RunState[Any] = task.text
        if paused:
            start = state = await RunState.from_json(agent, paused["state"])
            for call, approved in zip(state.get_interruptions(), approvals, strict=True):
                (state.approve if approved else state.reject)(call)
        result = await Runner.run(agent, start, run_config=config)
        tokens = result.context_wrapper.usage.total_tokens
        await task.usage(tokens=tokens - (paused["tokens"] if paused else 0))
        if not result.interruptions:
            return {"output": to_jsonable_python(result.final_output)}
        state = result.to_state()
        calls = [f"Run {call.name} with {call.arguments}?" for call in state.get_interruptions()]
        return {"state": state.to_json(), "tokens": tokens, "calls": calls}

    saved = await task.step("run-0", stretch, None, [])
    for number in itertools.count(1):
        if "output" in saved:
            break
        asks = (task.approve(f"call-{number}-{i}", call) for i, call in enumerate(saved["calls"]))
        saved = await task.step(f"run-{number}", stretch, saved, await asyncio.gather(*asks))
    return saved["output"]
