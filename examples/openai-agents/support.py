"""A support agent whose refunds need a person's approval."""

import os

import parlor
from agents import Agent, OpenAIChatCompletionsModel, RunConfig, function_tool
from openai import AsyncOpenAI
from parlor_agents import run_agent


def record(line: str) -> str:
    with open("ledger.txt", "a") as ledger:
        print(line, file=ledger)
    return line


@function_tool
def look_up(order: str) -> str:
    """Finds an order."""
    return record(f"found {order}")


@function_tool(needs_approval=True)
def refund(order: str) -> str:
    """Pays an order back."""
    return record(f"refunded {order}")


assistant = Agent(
    name="Support",
    instructions="Look an order up before you refund it.",
    tools=[look_up, refund],
    # Set OPENAI_BASE_URL and OPENAI_API_KEY for any server that speaks the OpenAI API.
    model=OpenAIChatCompletionsModel(os.environ["MODEL"], AsyncOpenAI()),
)


@parlor.agent("support")
async def support(task: parlor.Task) -> object:
    return await run_agent(task, assistant, RunConfig(tracing_disabled=True))


if __name__ == "__main__":
    parlor.run(support)
