"""A graph that drafts a text, asks for a change, and revises it."""

import os
from typing import TypedDict

import parlor
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from openai import AsyncOpenAI
from parlor_langgraph import run_graph

# Set OPENAI_BASE_URL and OPENAI_API_KEY for any server that speaks the OpenAI API.
openai = AsyncOpenAI()


class Article(TypedDict, total=False):
    topic: str
    text: str
    change: str


async def complete(prompt: str) -> str:
    reply = await openai.chat.completions.create(
        model=os.environ["MODEL"], messages=[{"role": "user", "content": prompt}]
    )
    return reply.choices[0].message.content or ""


async def draft(state: Article) -> Article:
    return {"text": await complete(f"Write a paragraph about {state['topic']}.")}


def review(state: Article) -> Article:
    return {"change": interrupt(f"What should change?\n\n{state['text']}")}


async def revise(state: Article) -> Article:
    return {"text": await complete(f"Revise this. {state['change']}\n\n{state['text']}")}


builder = StateGraph(Article).add_sequence([draft, review, revise]).add_edge(START, "draft")


@parlor.agent("writer")
async def writer(task: parlor.Task) -> str:
    article: Article = await run_graph(task, builder, {"topic": task.text})
    return article["text"]


if __name__ == "__main__":
    parlor.run(writer)
