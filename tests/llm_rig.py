"""What the tests of the `llm` kind share."""

import textwrap


def table(model, more="", name="main"):
    return f'\n[models.{name}]\nurl = "{model.url}"\nmodel = "scripted"\n{textwrap.dedent(more)}\n'


def agent(more="", name="writer", model="main"):
    return f'\n[agents.{name}]\nkind = "llm"\nmodel = "{model}"\n{textwrap.dedent(more)}\n'


def finish(hub, text="go", agent="writer", **more):
    return hub.reach(hub.send(agent, text, **more), "completed")


def failure(hub, text="go", agent="writer"):
    return hub.reach(hub.send(agent, text), "failed")["error"]


def question(hub, task):
    """The task's one open question."""
    (asked,) = hub.reach(task, "question")["questions"]
    return asked


def texts(hub, task, kind):
    return [event["text"] for event in hub.events(task, kind)]
