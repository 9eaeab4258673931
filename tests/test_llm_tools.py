"""An `llm` agent with real MCP servers, and a hub that is killed under it."""

import threading

import mcp_servers
from harness import until
from llm_rig import agent, finish, question, table
from scripted_model import calls, say, tool


def test_the_filesystem_server_and_approving_the_exact_call(hub, model):
    folder = hub.folder / "workspace"
    folder.mkdir()
    (folder / "in.txt").write_text("a rough draft")
    model.script(
        calls(
            tool("files__read_text_file", path=str(folder / "in.txt")),
            tool("files__read_text_file", path=str(folder / "absent.txt")),
            tool("files__read_text_file", file=1),
        ),
        calls(
            tool("files__write_file", path=str(folder / "good.txt"), content="a fine draft"),
            tool("files__write_file", path=str(folder / "bad.txt"), content="rubbish"),
        ),
        say("Written."),
    )
    hub.start(
        table(model)
        + agent('tools = ["files"]\napprove = ["files.write_*"]')
        + mcp_servers.filesystem("files", folder)
    )
    task = hub.send("writer")
    asked = hub.reach(task, "question")["questions"]
    read, absent, misfit = model.requests[1].results
    assert read == "a rough draft" and "ENOENT" in absent and '"path"' in misfit
    assert [path.name for path in folder.iterdir()] == ["in.txt"] and len(asked) == 2
    for each in asked:
        assert each["approval"] and "files.write_file" in each["text"]
        hub.answer(each["id"], "yes" if '"content": "a fine draft"' in each["text"] else "no")
    hub.reach(task, "completed")
    assert (folder / "good.txt").read_text() == "a fine draft" and not (folder / "bad.txt").exists()
    assert "A person refused" in model.requests[2].results[-1]


def test_the_everything_server_gives_tools_pictures_prompts_and_resources(hub, model):
    model.script(
        calls(
            tool("all__get-sum", a=2, b=3),
            tool("all__get-tiny-image"),
            tool("all__get_prompt", name="simple-prompt"),
            tool("all__read_resource", uri="demo://resource/dynamic/text/2"),
        ),
        calls(tool("attach", name="file.png")),
        say("Done."),
    )
    documents = """
        tools = ["all"]
        documents = [
          { server = "all", uri = "demo://resource/dynamic/text/1" },
          { server = "all", prompt = "args-prompt", arguments = { city = "Oslo" } },
        ]
    """
    hub.start(
        table(model, 'accepts = ["image"]') + agent(documents) + mcp_servers.everything("all")
    )
    done = finish(hub)
    first, second, _ = model.requests
    assert "Resource 1" in first.said("user")[0] and "Oslo" in first.said("user")[0]
    assert not first.said("system")
    total, image, prompt, resource = second.results
    assert "5" in total and "image/png" in image
    assert "simple prompt" in prompt and "Resource 2" in resource
    assert second.messages[-1]["content"][-1]["image_url"]["url"].startswith("data:image/png;")
    assert [artifact["name"] for artifact in done["artifacts"]] == ["file.png", "result"]


def counting(hub, model, more=""):
    hub.start(table(model) + agent(f'tools = ["m"]\n{more}') + mcp_servers.modern("m", hub.folder))


def test_a_tools_question_its_error_and_too_much_output(hub, model):
    model.script(
        calls(tool("m__confirm", label="print"), tool("m__fail"), tool("m__big")), say("Done.")
    )
    counting(hub, model)
    task = hub.send("writer")
    assert "Really print?" in question(hub, task)["text"]
    hub.answer(task, "yes")
    hub.reach(task, "completed")
    confirmed, failed, big = model.requests[1].results
    assert "confirmed" in confirmed and failed.startswith("Error:") and "on fire" in failed
    assert len(big) < 300_000 and "cut" in big[-300:].lower()


def test_a_misspelt_approval_lets_no_call_through(hub, model):
    model.script(calls(tool("m__fail")), say("Done."))
    counting(hub, model, 'approve = ["m.fial"]')
    task = hub.send("writer")
    assert "`m.fial` in `approve` matches no tool" in question(hub, task)["text"]
    hub.answer(task, "no")
    hub.reach(task, "completed")
    assert "A person refused this call" in model.requests[1].results[0]


def test_the_hub_is_killed_between_two_calls_and_while_an_approval_waits(hub, model):
    gate = threading.Event()
    model.script(
        calls(tool("m__count", label="first")),
        calls(tool("m__count", label="lost"), gate=gate),
        calls(tool("m__count", label="second"), tool("m__block", label="approved")),
        say("Done."),
    )
    (hub.folder / "release").touch()
    counting(hub, model, 'approve = ["m.block"]\nattempts = 1')
    task = hub.send("writer")
    until(lambda: len(model.requests) == 2, "the second reply to begin")
    hub.kill()
    gate.set()
    hub.start()
    asked = question(hub, task)
    assert mcp_servers.calls(hub.folder) == ["first", "second"]
    hub.kill()
    hub.start()
    assert question(hub, task)["id"] == asked["id"]
    hub.answer(task, "yes")
    assert hub.reach(task, "completed")["text"] == "Done."
    assert mcp_servers.calls(hub.folder) == ["first", "second", "approved"]
    assert len(model.requests) == 4
    assert model.requests[3].results == ["counted first", "counted second", "released approved"]


def test_a_call_whose_outcome_is_unknown_is_repeated_only_if_that_is_safe(hub, model):
    model.script(calls(tool("m__block", label="pay"), tool("m__peek", label="look")), say("Done."))
    counting(hub, model)
    task = hub.send("writer")
    until(lambda: len(mcp_servers.calls(hub.folder)) == 2, "both calls to run side by side")
    hub.kill()
    hub.start()
    until(lambda: mcp_servers.calls(hub.folder).count("look") == 2, "the safe call to be repeated")
    (hub.folder / "release").touch()
    hub.reach(task, "completed")
    assert mcp_servers.calls(hub.folder).count("pay") == 1
    unknown, repeated = model.requests[1].results
    assert "not known whether the call took effect" in unknown and repeated == "released look"
