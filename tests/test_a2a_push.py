"""A2A's push notifications."""

from a2a_door import ASKING, COMPLETED, Caller, Server, message, old_message, state_of
from access import bearer, make_key
from harness import DEMO, free_port, until

WEBHOOKS = 'allow_private = ["127.0.0.1"]'
CREATE = "CreateTaskPushNotificationConfig"


class Receiver(Server):
    """Answers with each of `refusals` before it takes anything."""

    def __init__(self, port=0, refusals=()):
        self.taken, self.headers, refusals = [], None, list(refusals)

        def answer(request, body):
            if refusals:
                return refusals.pop(0), {}
            self.headers = request.headers
            self.taken.append(body)
            return 200, {}

        super().__init__(answer, port)

    def has(self, state):
        return until(lambda: self.taken and state_of(self.taken[-1]) == state, state)


def test_a_webhook_gets_what_a_stream_does_in_order_despite_errors(hub):
    caller = Caller(hub.start(DEMO, WEBHOOKS))
    with Receiver(refusals=[503]) as receiver:
        authentication = {"scheme": "Bearer", "credentials": "secret-key"}
        config = {
            "url": f"{receiver.url}/secret",
            "token": "secret",
            "authentication": authentication,
        }
        sending = {"message": message(), "configuration": {"taskPushNotificationConfig": config}}
        with caller.stream("SendStreamingMessage", **sending) as events:
            first, *streamed = events
        task = first["task"]["id"]
        with caller.stream("SubscribeToTask", id=task) as events:
            next(events)
            hub.answer(task, "short")
            streamed += events
        receiver.has(COMPLETED)
    assert receiver.taken[-len(streamed) :] == streamed
    names = ("Authorization", "X-A2A-Notification-Token", "Content-Type")
    sent = [receiver.headers[name] for name in names]
    assert sent == ["Bearer secret-key", "secret", "application/a2a+json"]
    shown = hub.run("show", task).stdout
    assert "503" in shown
    assert "secret" not in shown + hub.log() + str(hub.events(task))


def test_a_receiver_that_is_down_through_a_restart_gets_the_end(hub):
    caller, port = Caller(hub.start(DEMO, WEBHOOKS)), free_port()
    task = caller.send()["id"]
    caller.call(CREATE, taskId=task, url=f"http://127.0.0.1:{port}/")
    caller.send("short", taskId=task)
    until(lambda: "cannot be reached" in hub.run("show", task).stdout, "the failure to show")
    hub.kill()
    hub.start()
    with Receiver(port) as receiver:
        receiver.has(COMPLETED)
    assert [next(iter(event)) for event in receiver.taken[-2:]] == [
        "artifactUpdate",
        "statusUpdate",
    ]


def test_version_0_3_is_sent_whole_tasks(hub):
    old = Caller(hub.start(DEMO, WEBHOOKS), headers={"A2A-Version": ""})
    with Receiver() as receiver:
        config = {"url": receiver.url, "authentication": {"schemes": ["Basic"], "credentials": "c"}}
        configuration = {"pushNotificationConfig": config, "blocking": False}
        task = old.call("message/send", message=old_message(), configuration=configuration)["id"]
        hub.reach(task, "question")
        done = old.call("message/send", message=old_message("short", taskId=task))
        until(lambda: receiver.taken[-1:] == [done], "the whole task")
    assert receiver.headers["Authorization"] == "Basic c"
    [listed] = old.call("tasks/pushNotificationConfig/list", id=task)
    name = listed["pushNotificationConfig"].pop("id")
    assert listed == {"taskId": task, "pushNotificationConfig": config}
    ids = {"id": task, "pushNotificationConfigId": name}
    assert old.call("tasks/pushNotificationConfig/delete", **ids) is None
    assert old.error("tasks/pushNotificationConfig/get", **ids)["code"] == -32001


def test_a_private_address_is_refused_when_it_is_given_and_when_it_is_used(hub):
    caller = Caller(hub.start(DEMO, WEBHOOKS))
    task = caller.send()["id"]
    with Receiver() as receiver:
        caller.call(CREATE, taskId=task, url=receiver.url)
        hub.configure(DEMO)
        hub.post("/reload")
        for url in (receiver.url, receiver.url.replace("127.0.0.1", "localhost"), "file:///a", "a"):
            assert caller.error(CREATE, taskId=task, url=url)["code"] == -32602
        configuration = {"taskPushNotificationConfig": {"url": receiver.url}}
        refused = caller.error("SendMessage", message=message(), configuration=configuration)
        assert (refused["code"], len(hub.json("board"))) == (-32602, 1)
        caller.send("short", taskId=task)
        until(lambda: "private" in hub.run("show", task).stdout, "the refusal to show")
    assert receiver.taken == []


def test_configs_are_limited_paged_and_private(hub):
    caller = Caller(hub.start(DEMO, WEBHOOKS))
    task = caller.send()
    assert task["status"]["state"] == ASKING
    with Receiver() as kept, Receiver() as dropped:
        config = {"taskId": task["id"], "url": dropped.url}
        for name in "0123456789":
            caller.call(CREATE, **config, id=name)
        assert "delete one" in caller.error(CREATE, **config, id="more")["message"]
        assert caller.error(CREATE, **config, id="0", token="a\nb")["code"] == -32602
        path = f"tasks/{task['id']}/pushNotificationConfigs"
        first = caller.rest("GET", f"{path}?pageSize=6").json()
        second = caller.rest("GET", f"{path}?pageSize=6&pageToken={first['nextPageToken']}").json()
        assert "".join(it["id"] for it in first["configs"] + second["configs"]) == "0123456789"
        assert second["nextPageToken"] == ""

        rival = Caller(hub, headers=bearer(make_key(hub, "rival")))
        for verb, tail in [("GET", ""), ("GET", "/0"), ("DELETE", "/0"), ("POST", "")]:
            assert rival.rest(verb, path + tail, json={"url": kept.url}).status_code == 404
        for name in "123456789":
            caller.rest("DELETE", f"{path}/{name}").raise_for_status()
        caller.call(CREATE, taskId=task["id"], id="0", url=kept.url)
        caller.send("short", taskId=task["id"])
        kept.has(COMPLETED)
    assert dropped.taken == []


def test_push_can_be_turned_off(hub):
    caller = Caller(hub.start(DEMO + "card = { push = false }", WEBHOOKS))
    assert caller.card()["capabilities"]["pushNotifications"] is False
    configuration = {"taskPushNotificationConfig": {"url": hub.url}}
    refused = caller.error("SendMessage", message=message(), configuration=configuration)
    assert refused["code"] == caller.error(CREATE)["code"] == -32003
