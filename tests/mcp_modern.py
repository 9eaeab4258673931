"""A server of the modern era, on the official Python library: `mcp_modern.py FOLDER [PORT]`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Elicit, Image, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

FOLDER = Path(sys.argv[1])
server = MCPServer("modern", instructions="Count twice, cut once.", log_level="WARNING")


def note(label):
    with (FOLDER / "calls.txt").open("a") as calls:
        calls.write(f"{label}\n")


async def released(label):
    note(label)
    try:
        while not (FOLDER / "release").exists():
            await anyio.sleep(0.02)
    except anyio.get_cancelled_exc_class():
        note(f"{label} cancelled")
        raise
    return f"released {label}"


@server.tool()
async def count(label: str) -> str:
    """Counts one call."""
    note(label)
    return f"counted {label}"


@server.tool()
async def block(label: str, ctx: Context) -> str:
    """Counts one call, and waits for the file `release`."""
    await ctx.report_progress(1, 2, "halfway")
    return await released(label)


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
async def peek(label: str) -> str:
    """As `block`, but safe to repeat."""
    return await released(label)


class Consent(BaseModel):
    sure: bool


def ask_consent(label: str) -> Elicit[Consent]:
    return Elicit(f"Really {label}?", Consent)


@server.tool()
async def confirm(label: str, consent: Annotated[Consent, Resolve(ask_consent)]) -> str:
    """Asks first, and then counts one call."""
    note(label)
    return f"{label}: {'confirmed' if consent.sure else 'refused'}"


@server.tool()
async def fail(label: str = "") -> str:
    """Always fails."""
    raise ToolError("the printer is on fire")


@server.tool()
async def big(size: int = 1_000_000) -> str:
    """Gives a lot of text."""
    return "x" * size


@server.tool()
async def picture() -> Image:
    """Gives a picture."""
    return Image(data=b"\x89PNG\r\n\x1a\nnot much of one", format="png")


@server.tool()
async def whereabouts(
    town: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Town"})], ctx: Context
) -> str:
    """Says how it was called."""
    header = (ctx.headers or {}).get("mcp-param-town")
    return f"{town} {ctx.protocol_version} {header} {os.getpid()}"


@server.prompt()
def review(topic: str) -> str:
    """Asks for a review."""
    return f"Review {topic} harshly."


@server.resource("notes://style")
def style() -> str:
    """The house style."""
    return "Use short words."


@server.resource("vault://{name}")
def vault(name: str) -> str:
    """What is locked away."""
    return f"the secret of {name}"


if len(sys.argv) > 2:
    server.run("streamable-http", port=int(sys.argv[2]))
else:
    server.run()
