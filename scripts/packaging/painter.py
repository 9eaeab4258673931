"""The agent that scripts/try-install runs on an installed library."""

import parlor


@parlor.agent("painter")
async def painter(task: parlor.Task) -> str:
    style = await task.ask("style", "Ink or oil?")
    return f"{task.text}, in {style}"


parlor.run(painter)
