"""Runs a LangGraph graph as a Parlor task. Copy this file beside your graph."""

import asyncio
import base64
import json
from collections.abc import Sequence
from typing import Any

import parlor
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.types import Command, Interrupt


async def run_graph(task: parlor.Task, builder: StateGraph[Any], first_input: Any) -> Any:
    """Carries the graph on from its last checkpoint, and gives its final state."""
    saver = StepSaver(task)
    await saver.restore()
    graph = builder.compile(checkpointer=saver)
    # The saver is this task's alone. A retry is a new task, so its id would not do here.
    config: RunnableConfig = {"configurable": {"thread_id": "task"}}
    graph_input = None if await saver.aget_tuple(config) else first_input
    while True:
        if waiting := (await graph.aget_state(config)).interrupts:
            answers = await asyncio.gather(*(ask(task, interrupt) for interrupt in waiting))
            graph_input = Command(resume={i.id: a for i, a in zip(waiting, answers, strict=True)})
        state = await graph.ainvoke(graph_input, config, durability="sync")
        if "__interrupt__" not in state:
            return state


async def ask(task: parlor.Task, interrupt: Interrupt) -> Any:
    text = interrupt.value
    if not isinstance(text, str):
        text = json.dumps(text, default=str, ensure_ascii=False)
    if isinstance(interrupt.response_schema, dict):
        return await task.ask_json(interrupt.id, text, interrupt.response_schema)
    return await task.ask(interrupt.id, text)


class NotSaved(Exception):
    pass


class StepSaver(InMemorySaver):
    """Keeps checkpoints in memory, and saves each write as a step for later turns to replay."""

    def __init__(self, task: parlor.Task) -> None:
        super().__init__()
        self._task, self._in_order = task, asyncio.Lock()
        # A list, because LangGraph works on shallow copies of its saver.
        self._saved: list[str] = []

    async def restore(self) -> None:
        async def stop_at_the_first_gap() -> list[str]:
            raise NotSaved

        try:
            while True:
                method, kind, data = await self._next_step(stop_at_the_first_gap)
                getattr(self, method)(*self.serde.loads_typed((kind, base64.b64decode(data))))
        except NotSaved:
            pass

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        changed = {k: v for k, v in checkpoint["channel_values"].items() if k in new_versions}
        await self._save(
            "put", config, {**checkpoint, "channel_values": changed}, metadata, new_versions
        )
        return self.put(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await self._save("put_writes", config, list(writes), task_id, task_path)
        self.put_writes(config, writes, task_id, task_path)

    async def _save(self, method: str, config: RunnableConfig, *arguments: object) -> None:
        names = ("thread_id", "checkpoint_ns", "checkpoint_id")
        place = {"configurable": {name: config["configurable"].get(name) for name in names}}
        kind, data = self.serde.dumps_typed([place, *arguments])

        async def entry() -> list[str]:
            return [method, kind, base64.b64encode(data).decode()]

        # LangGraph may cancel a write, and a gap in the numbers would hide all that follows it.
        await asyncio.shield(self._next_step(entry))

    async def _next_step(self, function: Any) -> list[str]:
        async with self._in_order:
            key = f"checkpoint-{len(self._saved)}"
            entry: list[str] = await self._task.step(key, function)
            self._saved.append(key)
            return entry
