"""An MCP server with one tool and no advice, which is as much as a very small model can follow."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("adder", log_level="WARNING")


@server.tool()
def add(a: int, b: int) -> str:
    """Add two numbers."""
    return f"The sum of {a} and {b} is {a + b}."


server.run()
