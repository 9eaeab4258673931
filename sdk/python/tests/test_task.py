"""What a handler can do, played with no hub."""

import asyncio
import contextlib
import functools
import sys
import threading

import parlor
import pytest
from parlor.testing import Rehearsal, effect


def play(handler, text="", **script):
    return Rehearsal(parlor.agent("test")(handler), text, **script).run()


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), 0)


def test_a_step_result_passes_through_json_on_the_first_run():
    async def handler(task):
        return repr(await task.step("pair", lambda: {1: (2, 3)}))

    assert play(handler).text == "{'1': [2, 3]}"


@pytest.mark.parametrize(
    "value",
    [{1}, b"x", float("inf"), 2**64, -(2**63) - 1, "\ud800", nested(61), nested(5000)],
    ids=lambda value: type(value).__name__,
)
def test_a_step_result_that_is_not_json_names_the_step(value):
    async def handler(task):
        await task.step("odd", lambda: value)

    outcome = play(handler)
    assert (outcome.state, outcome.turns) == ("failed", 1)
    assert "`odd` is not JSON" in outcome.error.message


@pytest.mark.parametrize(
    "misuse",
    [
        lambda task: task.progress(3),
        lambda task: task.stream(None),
        lambda task: task.step(1, str),
        lambda task: task.usage(tokens=-1),
        lambda task: task.usage(cost=float("nan")),
        lambda task: task.sleep("nap", -1),
        lambda task: task.ask("q", "?", choices="ab"),
        lambda task: task.ask("q", "?", choices=[1]),
        lambda task: task.call("c", "critic", {"not": "text"}),
        lambda task: task.call("c", "critic", priority=2**31),
        lambda task: task.call("c", "critic", files=["path"]),
        lambda task: task.artifact("a", object()),
    ],
)
def test_what_would_be_a_malformed_frame_is_refused_first(misuse):
    async def handler(task):
        await misuse(task)

    outcome = play(handler)
    assert (outcome.state, outcome.error.code, outcome.turns) == ("failed", "invalid", 1)


def test_plain_steps_run_beside_each_other_and_off_the_loop():
    barrier = threading.Barrier(50, timeout=60)

    async def handler(task):
        steps = (task.step(f"s{i}", barrier.wait) for i in range(barrier.parties))
        return sorted(await asyncio.gather(*steps))

    assert play(handler).data == list(range(50))


def test_a_step_takes_any_kind_of_callable_and_any_keyword():
    async def double(*, key):
        return key * 2

    async def handler(task):
        return [await task.step("a", double, key=1), await task.step("b", lambda: double(key=2))]

    assert play(handler).data == [2, 4]


def test_a_step_that_raised_may_be_tried_again_under_its_key():
    async def handler(task):
        with contextlib.suppress(ZeroDivisionError):
            await task.step("ratio", lambda: 1 / 0)
        return await task.step("ratio", lambda: "one")

    assert play(handler).text == "one"


@pytest.mark.parametrize("error", [StopIteration(), SystemExit(3), asyncio.CancelledError()])
def test_whatever_a_step_raises_only_costs_attempts(error):
    def boom():
        raise error

    async def handler(task):
        await task.step("boom", boom)

    outcome = play(handler)
    assert (outcome.state, outcome.turns, outcome.message) == ("failed", 3, None)


def test_ending_a_turn_survives_except_exception_and_finally(caplog):
    async def handler(task):
        try:
            return await task.ask("style", "Ink or oil?")
        except Exception:
            return "caught"
        finally:
            await task.log("leaving")

    outcome = play(handler, answers={"style": "ink"})
    assert (outcome.text, outcome.logs, caplog.text) == ("ink", ["leaving"], "")


def test_after_a_swallowed_wait_nothing_more_is_done(caplog):
    async def handler(task):
        with contextlib.suppress(BaseException):
            await task.ask("style", "Ink or oil?")
        await task.step("paint", effect, "paint")

    def plain(task):
        with contextlib.suppress(BaseException):
            task.ask("style", "Ink or oil?")
        task.step("paint", effect, "paint")

    for each in (handler, plain):
        outcome = play(each)
        assert (outcome.state, outcome.waiting_for, outcome.effects) == ("waiting", ["style"], [])
    assert caplog.text.count("swallowed") == 2


def test_each_branch_goes_as_far_as_it_can_before_the_turn_ends():
    async def branch(task, name):
        return await task.ask(f"ask-{name}", await task.step(name, str.upper, name))

    async def handler(task):
        return await asyncio.gather(task.ask("first", "?"), branch(task, "a"), branch(task, "b"))

    assert play(handler).questions == {"first": "?", "ask-a": "A", "ask-b": "B"}


if sys.version_info >= (3, 11):

    def test_a_task_group_neither_cancels_a_step_nor_hides_an_ending():
        async def handler(task):
            async def decide():
                raise parlor.Reject(await task.ask("why", "Why not?"))

            async with asyncio.TaskGroup() as group:
                group.create_task(decide())
                group.create_task(task.step("slow", effect, "slow"))

        outcome = play(handler, answers={"why": "no time"})
        assert (outcome.state, outcome.message) == ("rejected", "no time")
        assert outcome.effects == ["slow"]


def test_a_question_inside_a_step_does_not_wait_for_that_step():
    async def handler(task):
        return await task.step("outer", task.ask, "inner", "Ink or oil?")

    def plain(task):
        return task.step("outer", task.ask, "inner", "Ink or oil?")

    for each in (handler, plain):
        assert play(each, answers={"inner": "ink"}).steps == {"outer": "ink"}


def test_a_plain_handler_runs_its_steps_in_its_own_thread():
    def handler(task):
        here = threading.get_ident()
        return task.step("same", lambda: threading.get_ident() == here)

    assert play(handler).data is True


def test_a_handler_returns_files_among_other_things(tmp_path):
    (tmp_path / "big.txt").write_bytes(b"x" * 100_000)

    async def handler(task):
        return ["see", task.files[0], parlor.File(b"{}", "small.json"), {"n": 1}]

    outcome = play(handler, files=[parlor.File(tmp_path / "big.txt")])
    assert (outcome.text, outcome.data) == ("see", {"n": 1})
    described = [(file.name, file.media_type, file.size) for file in outcome.files]
    assert described == [("big.txt", "text/plain", 100_000), ("small.json", "application/json", 2)]
    outcome.files[0].save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == b"x" * 100_000


def test_a_save_that_fails_leaves_the_old_file(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(FileNotFoundError):
        parlor.File(tmp_path / "missing").save(tmp_path / "kept")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]
