"""Nodes under load while everything around them is killed, and commits of unknown outcome."""

import itertools
import random
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
from fleet import result, tasks, worker
from harness import DEMO, PATIENCE, until


class Callers:
    """Each starts a task, answers it, and reads its result, through whichever node is up."""

    def __init__(self, nodes):
        self.urls = [f"{node.url}/api/v1" for node in nodes]
        self.http = httpx.Client(headers=nodes[0].http.headers, timeout=20)
        self.accepted, self.finished, self.is_over = {}, [], False

    def request(self, pick, method, path, body=None):
        def attempt():
            try:
                reply = self.http.request(method, pick.choice(self.urls) + path, json=body)
            except httpx.TransportError:
                return None
            assert reply.is_success or reply.status_code == 503, reply.text
            return reply.is_success and reply.json()

        return until(attempt, "any node to answer", 2 * PATIENCE)

    def run(self, seed):
        pick = random.Random(seed)
        for number in itertools.takewhile(lambda _: not self.is_over, itertools.count()):
            self.hand_off(pick, f"{seed}-{number}")

    def hand_off(self, pick, name):
        task = self.request(pick, "POST", "/tasks", {"agent": "clerk", "text": name, "key": name})
        self.accepted[task["id"]] = name

        def reach(state):
            now = lambda: self.request(pick, "GET", f"/tasks/{task['id']}")["state"]  # noqa: E731
            until(lambda: now() == state, f"{task['id']} to be {state}", 2 * PATIENCE)

        reach("waiting")
        self.request(pick, "POST", "/answers", {"to": task["id"], "text": name, "key": name})
        reach("completed")
        self.finished.append(task["id"])


def test_every_accepted_task_completes_once_whatever_is_killed(cluster, postgres, nats):
    server = f'bus = "{nats.url}"\nlease = "5s"'
    nodes = cluster.start(3, worker("clerk", "attempts = 20"), server)
    addresses = [nodes[0].url, nodes[1].url, nats.url]
    workers = [cluster.worker(nodes[0], address) for address in addresses]
    callers = Callers(nodes)

    def replace_worker(at):
        workers[at] = cluster.worker(nodes[0], addresses[at])

    faults = [(node.kill, node.start) for node in nodes]
    faults += [
        (lambda at=at: workers[at].kill(), lambda at=at: replace_worker(at)) for at in (0, 2)
    ]
    faults += [(nats.kill, nats.start)]
    with ThreadPoolExecutor(6) as pool:
        running = [pool.submit(callers.run, seed) for seed in range(6)]

        def work_goes_on():
            goal = len(callers.finished) + 8
            until(lambda: len(callers.finished) >= goal or any(f.done() for f in running))

        try:
            for kill, revive in faults:
                work_goes_on()
                kill()
                work_goes_on()
                revive()
            work_goes_on()
            postgres.kill()
            until(lambda: httpx.get(f"{nodes[0].url}/readyz").status_code == 503)
            postgres.start()
            work_goes_on()
        finally:
            callers.is_over = True
        for caller in running:
            caller.result()

    assert sorted(task["id"] for task in tasks(nodes[2])) == sorted(callers.accepted)
    for task, name in callers.accepted.items():
        assert result(nodes[1], task).startswith(f"{name} {name} ")
        events = nodes[2].events(task)
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        kinds = Counter(event["kind"] for event in events)
        assert [kinds[kind] for kind in ("step", "answered", "artifact", "ended")] == [2, 1, 1, 1]


class LossyProxy:
    """Passes a request to the database, and hangs up in place of passing its reply back."""

    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.marks, self.lost = self.listener.getsockname()[1], [], 0
        threading.Thread(target=self.accept, args=(port,), daemon=True).start()

    def accept(self, port):
        while True:
            try:
                client = self.listener.accept()[0]
            except OSError:
                return
            server, doomed = socket.create_connection(("127.0.0.1", port)), threading.Event()
            for ends in ((client, server, doomed, True), (server, client, doomed, False)):
                threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, sink, doomed, is_request):
        try:
            while chunk := source.recv(1 << 20):
                if is_request and self.marks and self.marks[0] in chunk:
                    self.marks.pop(0)
                    doomed.set()
                # The server says that it is ready again only once it has committed.
                if is_request or not doomed.is_set():
                    sink.sendall(chunk)
                elif b"Z\0\0\0\5" in chunk:
                    self.lost += 1
                    break
            sink.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass


def test_a_commit_whose_outcome_is_unknown_is_not_applied_twice(cluster, shared_postgres):
    proxy = LossyProxy(shared_postgres.port)
    cluster.board = cluster.board.replace(f":{shared_postgres.port}", f":{proxy.port}")
    [node] = cluster.start(1, DEMO + "attempts = 1", 'lease = "6s"')
    proxy.marks = [b'"submitted"', b'"progress"', b'"answered"', b'"ended"']

    def post(path, **body):
        statuses = []
        until(
            lambda: (
                statuses.append(node.http.post(path, json=body).status_code) or statuses[-1] < 500
            )
        )
        return statuses

    first, *_, last = post("/tasks", agent="summarizer", text="Bees fly. Bees sting.", key="k")
    assert (first, last) == (503, 200)
    [task] = tasks(node)
    node.reach(task["id"], "question")
    first, *_, last = post("/answers", to=task["id"], text="short", key="k")
    assert (first, last) == (503, 200)
    node.reach(task["id"], "completed")
    until(lambda: not any(runner["busy"] for runner in node.get("/agents")[0]["workers"]))

    kinds = Counter(event["kind"] for event in node.events(task["id"]))
    assert [kinds[kind] for kind in ("progress", "step", "answered", "ended")] == [4, 4, 1, 1]
    assert (proxy.lost, kinds["crashed"]) == (4, 0)
    proxy.listener.close()
