"""The MCP worker and its caller. Usage: python -m peers.mcp_python PORT STEP_SECONDS KEY

The tool cannot pause, so it returns its question with a sealed checkpoint and is called again.
KEY seals the checkpoint; the same key after a restart lets a paused call resume.
"""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import uvicorn
from handoff_client import Caller, Hook, check_result, new_answer
from mcp import Client, types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity

from peers.function import AFTER_QUESTION, BEFORE_QUESTION, QUESTION, do_steps, summary

FORM = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}


def serve(port: str, step_s: str, key: str) -> None:
    security = RequestStateSecurity(keys=[key])
    server = MCPServer("worker", request_state_security=security, log_level="WARNING")

    @server.tool(structured_output=False)
    async def summarize(ctx: Context) -> str | types.InputRequiredResult:
        async def report(step: int, text: str) -> None:
            await ctx.report_progress(step, 4, text)

        reply = (ctx.input_responses or {}).get("length")
        if ctx.request_state and isinstance(reply, types.ElicitResult) and reply.content:
            await do_steps(AFTER_QUESTION, float(step_s), report)
            return summary(str(reply.content["answer"]))
        await do_steps(BEFORE_QUESTION, float(step_s), report)
        form = types.ElicitRequestFormParams(message=QUESTION, requested_schema=FORM)
        question = types.ElicitRequest(params=form)
        return types.InputRequiredResult(input_requests={"length": question}, request_state="2")

    app = server.streamable_http_app(stateless_http=True)
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning", timeout_keep_alive=120)


class McpCaller:
    def __init__(self, port: int) -> None:
        self.client = Client(f"http://127.0.0.1:{port}/mcp", elicitation_callback=self._on_question)
        self._hook: Hook | None = None
        self._answer, self._progress = "", 0

    async def _on_question(self, context: object, params: object) -> types.ElicitResult:
        if self._hook:
            await self._hook("question")
        return types.ElicitResult(action="accept", content={"answer": self._answer})

    async def _on_progress(self, progress: float, total: float | None, message: str | None) -> None:
        self._progress += 1
        if self._hook:
            await self._hook("progress")

    async def __call__(self, hook: Hook | None = None) -> None:
        self._hook, self._answer, self._progress = hook, new_answer(), 0
        result = await self.client.call_tool("summarize", progress_callback=self._on_progress)
        text = "".join(part.text for part in result.content if isinstance(part, types.TextContent))
        check_result(self._progress, self._answer, text)


@asynccontextmanager
async def connect(port: int, count: int) -> AsyncIterator[Sequence[Caller]]:
    callers = [McpCaller(port) for _ in range(count)]
    async with AsyncExitStack() as stack:
        for caller in callers:
            await stack.enter_async_context(caller.client)
        yield callers


if __name__ == "__main__":
    serve(*sys.argv[1:])
