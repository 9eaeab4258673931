"""Write agents for Parlor, and start and follow their tasks."""

from ._agent import Agent, agent
from ._async_client import AsyncClient
from ._blocking_task import BlockingTask
from ._client import Client
from ._errors import CallFailed, Fail, ParlorError, QuestionExpired, Reject, Retry
from ._files import File
from ._model import (
    Actor,
    Artifact,
    Cause,
    Event,
    Fault,
    Part,
    Question,
    Reason,
    Reply,
    Result,
    Said,
    TaskInfo,
    Usage,
    Why,
)
from ._run import run, serve
from ._task import Child, Task

__all__ = [
    "Actor",
    "Agent",
    "Artifact",
    "AsyncClient",
    "BlockingTask",
    "CallFailed",
    "Cause",
    "Child",
    "Client",
    "Event",
    "Fail",
    "Fault",
    "File",
    "ParlorError",
    "Part",
    "Question",
    "QuestionExpired",
    "Reason",
    "Reject",
    "Reply",
    "Result",
    "Retry",
    "Said",
    "Task",
    "TaskInfo",
    "Usage",
    "Why",
    "agent",
    "run",
    "serve",
]
