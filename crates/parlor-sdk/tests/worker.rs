//! The worker against a scripted peer, for what the scenario suite cannot reach.
#![cfg(test)]

use std::future::pending;
use std::io;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use parlor_sdk::{Agent, Error, Failure, Message, Task, Worker};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_tungstenite::{WebSocketStream, accept_async};

const PATIENCE: Duration = Duration::from_secs(60);

struct Peer {
    listener: TcpListener,
    socket: WebSocketStream<TcpStream>,
    worker: JoinHandle<Result<(), Error>>,
}

impl Peer {
    /// Starts a worker, and gives it one turn.
    async fn running<F, R>(handler: impl Fn(Task) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<R, Failure>> + Send + 'static,
        R: Into<Message>,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let worker = Worker::new([Agent::new("painter", handler)]).url(url).token("token");
        let worker = tokio::spawn(worker.serve(pending()));
        let socket = accept_async(listener.accept().await.unwrap().0).await.unwrap();
        let mut peer = Self { listener, socket, worker };
        peer.welcome(json!({})).await;
        peer.give_turn("t").await;
        peer
    }

    /// Grants whatever the worker reclaims, and gives that.
    async fn welcome(&mut self, changes: Value) -> Value {
        let reclaimed = json!(self.frame().await["reclaim"].as_array().unwrap_or(&Vec::new()));
        let mut welcome = json!({
            "type": "welcome", "protocol": 1, "heartbeat_ms": 600_000, "lease_ms": 600_000,
            "max_frame_bytes": 100_000, "reclaimed": reclaimed,
        });
        welcome.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.send(welcome).await;
        reclaimed
    }

    async fn accept_again(&mut self) {
        self.socket = accept_async(self.listener.accept().await.unwrap().0).await.unwrap();
    }

    async fn reconnect(&mut self, changes: Value) -> Value {
        let _ = self.socket.close(None).await;
        self.accept_again().await;
        self.welcome(changes).await
    }

    async fn give_turn(&mut self, task: &str) {
        let turn = json!({
            "type": "turn", "task": task, "turn": 1, "attempt": 1, "agent": "painter",
            "thread": "h", "caller": {"kind": "person", "name": "owner"}, "parts": [],
            "metadata": {}, "history": [], "after": [], "steps": {"saved": "text"}, "slept": [],
        });
        self.send(turn).await;
    }

    async fn send(&mut self, frame: Value) {
        self.socket.send(frame.to_string().into()).await.unwrap();
    }

    async fn frame(&mut self) -> Value {
        let message = tokio::time::timeout(PATIENCE, self.socket.next()).await.unwrap();
        message.unwrap().unwrap().to_text().unwrap().parse().unwrap()
    }

    /// Takes the next frame, which must be this report, and answers it.
    async fn expect(&mut self, op: &str, reply: Value) -> Value {
        let mut frame = self.frame().await;
        assert_eq!(frame["report"]["op"], op, "{frame}");
        (frame["type"], frame["reply"]) = (json!("reply"), reply);
        self.send(frame.clone()).await;
        frame["report"].take()
    }

    async fn accept(&mut self, op: &str) -> Value {
        self.expect(op, json!({"status": "ok"})).await
    }

    async fn defer(&mut self, op: &str) {
        self.expect(op, json!({"status": "pending"})).await;
    }

    async fn refuse(&mut self, op: &str, code: &str) {
        let error = json!({"code": code, "message": "No."});
        self.expect(op, json!({"status": "refused", "error": error})).await;
    }
}

#[tokio::test]
async fn a_panic_is_a_retry_with_its_message() {
    let mut peer = Peer::running::<_, ()>(async |task| panic!("no paint for {}", task.id())).await;
    let error = json!({"code": "panic", "message": "no paint for t"});
    assert_eq!(peer.accept("retry").await["error"], error);
}

#[tokio::test]
async fn an_error_in_a_step_keeps_its_type_and_its_place() {
    let spill = async || Ok(Err::<String, _>(io::Error::other("spilt"))?);
    let mut peer = Peer::running(move |task| async move { Ok(task.step("a", spill).await?) }).await;
    let error = &peer.accept("retry").await["error"];
    assert_eq!([&error["code"], &error["message"]], [std::any::type_name::<io::Error>(), "spilt"]);
    assert!(error["detail"].as_str().unwrap().contains(file!()), "{error}");
}

#[tokio::test]
async fn a_failed_step_may_be_tried_again_and_may_end_the_task() {
    let mut peer = Peer::running(async |task| {
        let first = task.step::<(), _>("a", async || Err("flaky".into())).await;
        assert!(matches!(first, Err(Error::Handler(_))));
        Ok(task.step::<(), _>("a", async || Err(Failure::reject("Not mine."))).await?)
    })
    .await;
    assert_eq!(peer.accept("reject").await["message"], "Not mine.");
}

#[tokio::test]
async fn a_saved_step_of_another_type_fails_the_task_by_name() {
    let handler = async |task: Task| Ok(task.step("saved", async || Ok(1)).await?.to_string());
    let report = Peer::running(handler).await.accept("fail").await;
    assert!(report["error"]["message"].as_str().unwrap().contains("`saved`"), "{report}");
}

#[tokio::test]
async fn a_wait_inside_a_step_does_not_wait_for_that_step() {
    let mut peer = Peer::running(async |task| {
        Ok(task.step("outer", async || Ok(task.ask("inner", "Well?").await?)).await?)
    })
    .await;
    peer.defer("ask").await;
    peer.accept("suspend").await;
}

#[tokio::test]
async fn a_wait_survives_being_turned_into_text_and_stops_later_operations() {
    let mut peer = Peer::running(async |task| {
        assert!(matches!(task.ask("a", "Well?").await, Err(Error::Waiting)));
        Ok(task.hold("repo").await.map_err(|error| format!("no hold: {error}"))?)
    })
    .await;
    peer.defer("ask").await;
    peer.accept("suspend").await;
}

#[tokio::test]
async fn a_result_that_is_too_large_or_is_refused_fails_the_task() {
    let mut peer = Peer::running(async |_| Ok("x".repeat(200_000))).await;
    assert_eq!(peer.accept("fail").await["error"]["code"], "invalid");

    let mut peer = Peer::running(async |_| Ok("fine")).await;
    peer.refuse("complete", "limit").await;
    assert_eq!(peer.accept("fail").await["error"]["code"], "limit");
}

#[tokio::test]
async fn a_report_that_the_hub_cannot_store_just_now_is_offered_again() {
    let mut peer = Peer::running(async |task| Ok(task.step("a", async || Ok(())).await?)).await;
    for op in ["step", "complete"] {
        peer.refuse(op, "unavailable").await;
        peer.accept(op).await;
    }
}

#[tokio::test]
async fn refused_streaming_is_not_lost_in_silence() {
    let mut peer = Peer::running(async |task| Ok(task.stream_to("", "text").await?)).await;
    peer.refuse("stream", "invalid").await;
    assert_eq!(peer.accept("fail").await["error"]["code"], "invalid");
}

#[tokio::test]
async fn unanswered_reports_are_bounded_and_are_sent_again_in_order() {
    let mut peer = Peer::running(async |task| {
        // The second branch is polled only once the first can go no further.
        let flood = tokio::task::unconstrained(async {
            for line in 0..1000 {
                task.log(line.to_string()).await?;
            }
            Ok(())
        });
        tokio::try_join!(biased; flood, task.hold("marker"))?;
        Ok(())
    })
    .await;
    let mut sent = vec![peer.frame().await];
    while sent[sent.len() - 1]["report"]["op"] == "log" {
        sent.push(peer.frame().await);
    }
    assert!(sent.len() < 1000);
    assert_eq!(peer.reconnect(json!({})).await, json!([{"task": "t", "turn": 1}]));
    for frame in sent {
        assert_eq!(peer.frame().await, frame);
    }
}

#[tokio::test]
async fn a_frame_that_the_hub_could_not_take_is_not_sent_again() {
    let handler = async |task: Task| Ok(task.step("a", async || Ok("x".repeat(50_000))).await?);
    let mut peer = Peer::running(handler).await;
    peer.frame().await;
    peer.send(json!({"type": "error", "error": {"code": "invalid", "message": "No."}})).await;
    peer.reconnect(json!({})).await;
    assert_eq!(peer.accept("fail").await["error"]["code"], "invalid");

    let mut peer = Peer::running(handler).await;
    peer.frame().await;
    peer.reconnect(json!({"max_frame_bytes": 40_000})).await;
    assert_eq!(peer.accept("fail").await["error"]["code"], "limit");
}

#[tokio::test]
async fn a_hub_that_falls_silent_is_dialled_again() {
    let mut peer = Peer::running(|_| pending::<Result<(), Failure>>()).await;
    peer.reconnect(json!({"heartbeat_ms": 10, "lease_ms": 50})).await;
    peer.accept_again().await;
    assert_eq!(peer.welcome(json!({})).await, json!([{"task": "t", "turn": 1}]));
}

#[tokio::test]
async fn unknown_frames_are_ignored_and_an_unsupported_version_is_final() {
    let mut peer = Peer::running(async |task| Ok(task.hold("repo").await?)).await;
    peer.send(json!({"type": "novelty", "size": 1})).await;
    peer.expect("hold", json!({"status": "ok", "novelty": true})).await;
    peer.accept("complete").await;
    peer.socket.close(None).await.unwrap();
    peer.accept_again().await;
    peer.frame().await;
    let error = json!({"code": "unsupported_version", "message": "Too old."});
    peer.send(json!({"type": "error", "error": error})).await;
    assert_eq!(peer.worker.await.unwrap().unwrap_err().to_string(), "Too old.");
}

#[tokio::test]
async fn dropping_the_worker_gives_back_its_turns_and_any_on_their_way() {
    let mut peer = Peer::running(async |task| {
        task.log("begun").await?;
        pending::<Result<(), Failure>>().await
    })
    .await;
    peer.accept("log").await;
    peer.worker.abort();
    assert_eq!(peer.frame().await["type"], "drain");
    assert_eq!(peer.frame().await["type"], "heartbeat");
    peer.accept("abandon").await;
    peer.give_turn("late").await;
    peer.accept("abandon").await;
}
