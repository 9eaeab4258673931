"""`parlor.testing` passes safe handlers, and says what is wrong with unsafe ones."""

import asyncio
import itertools

import parlor
import pytest
from parlor.testing import Rehearsal, effect


@parlor.agent("painter")
async def painter(task: parlor.Task) -> str:
    await task.step("buy", effect, "buy paint")
    await task.progress("bought")
    await task.stream("thinking", "notes")
    style = await task.ask("style", "Ink or oil?", choices=["ink", "oil"])
    await task.sleep("dry", 3600)
    notes = await task.call("review", "critic", f"{task.text} in {style}")
    return notes.text if await task.approve("ship", "Ship it?") else "kept"


SCRIPT = {"answers": {"style": "ink", "Ship it?": True}, "results": {"review": "fine"}}


def problems(handler, **script):
    report = Rehearsal(parlor.agent("test")(handler), **script).crash_everywhere()
    with pytest.raises(AssertionError, match="not safe"):
        report.assert_safe()
    return [str(finding) for finding in report.findings]


def test_each_wait_takes_a_turn():
    outcome = Rehearsal(painter, "a cat", **SCRIPT).run()
    assert (outcome.state, outcome.text, outcome.turns) == ("completed", "thinking\nfine", 5)
    assert (outcome.progress, outcome.effects) == (["bought"], ["buy paint"])
    assert outcome.calls == {"review": "a cat in ink"}


def test_a_script_can_expire_fail_or_run_out():
    def run(**changes):
        return Rehearsal(painter, "a cat", **SCRIPT | changes).run()

    assert run(answers={"style": parlor.QuestionExpired}).error.code == "QuestionExpired"
    assert "no time" in run(results={"review": parlor.Reject("no time")}).error.message
    assert run(results={}).waiting_for == ["review"]
    with pytest.raises(parlor.ParlorError, match="'chalk' to `style` is not one of"):
        run(answers={"style": "chalk"})


def test_it_works_inside_an_async_test():
    async def test():
        return Rehearsal(painter, "a cat", **SCRIPT).run()

    assert asyncio.run(test()).state == "completed"


def test_a_safe_handler_repeats_a_step_only_if_it_was_not_saved():
    report = Rehearsal(painter, "a cat", **SCRIPT).crash_everywhere()
    report.assert_safe()
    assert {where: len(outcome.effects) for where, outcome in report.outcomes.items()} == {
        "with no crash": 1,
        "before the step `buy` is saved": 2,
        "after the step `buy` is saved": 1,
        "before the task's end is saved": 1,
    }


def test_an_effect_outside_a_step_is_found():
    def late(task):
        task.step("write", str)
        effect("email")

    def early(task):
        effect("email")
        task.ask("ok", "OK?")

    repeated = "`email` is repeated outside a step"
    assert problems(late) == [f"before the task's end is saved: {repeated}"]
    assert problems(early, answers={"ok": "yes"}) == [f"with no crash: {repeated}"]


def test_state_that_a_step_keeps_outside_its_result_is_found():
    async def handler(task):
        found = []
        await task.step("search", found.append, "owl")
        return found

    first, _ = problems(handler)
    assert first.startswith("after the step `search` is saved: the artifacts became")


def test_a_step_that_is_not_idempotent_is_found():
    charges = []

    def handler(task):
        return task.step("charge", lambda: charges.append(1) or len(charges))

    [only] = problems(handler, reset=charges.clear)
    assert only.startswith("before the step `charge` is saved")


def test_a_question_that_changes_is_found():
    clock = itertools.count()

    def handler(task):
        task.ask("ok", f"It is {next(clock)} o'clock. OK?")

    assert "`ok` changes between turns" in problems(handler, answers={"ok": "yes"})[0]
