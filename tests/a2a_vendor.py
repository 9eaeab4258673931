"""A stranger on the official Python SDK, of whichever version is on the path.

Arguments: its HTTP port, and its gRPC port. It has a card at `/` that streams, and one at `/plain`
that does not. It does what the first word of a request says, and notes it in `vendor.log`.
"""

import asyncio
import contextlib
import sys
from pathlib import Path

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.routing import Mount

IS_OLD = hasattr(types, "TextPart")
PORT, GRPC_PORT = map(int, sys.argv[1:])
CARD = {
    "name": "Vendor",
    "description": "Knows facts.",
    "version": "1",
    "default_input_modes": ["text/plain"],
    "default_output_modes": ["text/plain"],
    "skills": [types.AgentSkill(id="facts", name="Facts", description="Facts.", tags=["a"])],
}

if IS_OLD:
    from a2a.server.apps import A2AStarletteApplication
    from a2a.utils import new_agent_text_message as new_text_message
    from a2a.utils import new_task as new_task_from_user_message

    def text(words):
        return types.Part(root=types.TextPart(text=words))

else:
    import grpc
    from a2a.helpers import new_task_from_user_message, new_text_message
    from a2a.server.request_handlers import GrpcHandler
    from a2a.server.routes import (
        create_agent_card_routes,
        create_jsonrpc_routes,
        create_rest_routes,
    )
    from a2a.types import a2a_pb2_grpc

    def text(words):
        return types.Part(text=words)


def note(line):
    with Path("vendor.log").open("a") as log:
        print(line, file=log)


class Vendor(AgentExecutor):
    async def execute(self, context, event_queue):
        said, task = context.get_user_input(), context.current_task
        note(said)
        if said == "hello":
            reply = new_text_message(
                f"Hello in {context.context_id}", context_id=context.context_id
            )
            return await event_queue.enqueue_event(reply)
        if task is None:
            task = new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
        update = TaskUpdater(event_queue, task.id, task.context_id)

        def words(words):
            return update.new_agent_message([text(words)])

        await update.start_work(words(f"Working on {said}"))
        match said.split()[0]:
            case "ask":
                return await update.requires_input(words("Which year?"))
            case "sign":
                return await update.requires_auth(words("Sign in at the desk."))
            case "fail":
                return await update.failed(words("No facts today."))
            case "reject":
                return await update.reject(words("Not my field."))
        await update.add_artifact([text("Facts: ")], "a1", "facts", last_chunk=False)
        while said.startswith("slow") and not Path(said).exists():
            await asyncio.sleep(0.02)
        await update.add_artifact([text(said)], "a1", append=True, last_chunk=True)
        await update.complete(words("Done."))

    async def cancel(self, context, event_queue):
        note("canceled")
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def application(prefix, streaming):
    url, capabilities = f"http://127.0.0.1:{PORT}{prefix}/", {"streaming": streaming}
    if IS_OLD:
        card = types.AgentCard(**CARD, url=url, capabilities=capabilities)
        handler = DefaultRequestHandler(Vendor(), InMemoryTaskStore())
        return handler, A2AStarletteApplication(card, handler).routes()
    places = {"JSONRPC": url, "HTTP+JSON": f"{url}rest", "GRPC": f"127.0.0.1:{GRPC_PORT}"}
    interfaces = [
        {"url": place, "protocol_binding": binding, "protocol_version": "1.0"}
        for binding, place in places.items()
    ]
    card = types.AgentCard(**CARD, supported_interfaces=interfaces, capabilities=capabilities)
    handler = DefaultRequestHandler(Vendor(), InMemoryTaskStore(), card)
    routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/")
    return handler, routes + create_rest_routes(handler, path_prefix="/rest")


@contextlib.asynccontextmanager
async def lifespan(_):
    if not IS_OLD:
        server = grpc.aio.server()
        a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), server)
        server.add_insecure_port(f"127.0.0.1:{GRPC_PORT}")
        await server.start()
    yield


handler, routes = application("", streaming=True)
routes = [Mount("/plain", routes=application("/plain", streaming=False)[1]), *routes]
uvicorn.run(Starlette(routes=routes, lifespan=lifespan), port=PORT, log_level="warning")
