//! The client against a scripted peer, for faults that a real hub cannot be made to show on cue.
#![cfg(test)]

use std::time::Duration;

use parlor_sdk::client::Update;
use parlor_sdk::model::{Blob, Content, Event, Part, Task};
use parlor_sdk::{Client, Error};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

const HANG_UP: &str = "";

/// Gives each connection the next response, and at the end gives every request's line and body.
async fn peer(responses: &[&str]) -> (Client, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let responses: Vec<String> = responses.iter().map(ToString::to_string).collect();
    let serving = tokio::spawn(async move {
        let mut requests = Vec::new();
        for response in responses {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).await.unwrap();
            stream.write_all(response.as_bytes()).await.unwrap();
            let line = head.split(" HTTP/").next().unwrap();
            requests.push(line.to_owned() + &String::from_utf8(body).unwrap());
        }
        requests
    });
    (Client::builder().url(url).token("token").build().unwrap(), serving)
}

fn response(status: u16, body: impl std::fmt::Display) -> String {
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}")
}

fn refusal(status: u16, code: &str) -> String {
    response(status, json!({"error": {"code": code, "message": "No.", "hint": "Try this."}}))
}

fn event(seq: u64) -> String {
    let mut event = Event::default();
    (event.task, event.seq) = ("abcdef".into(), seq);
    format!("event: event\nid: {seq}\ndata: {}\n\n", json!(event))
}

#[tokio::test]
async fn a_submission_is_sent_again_with_the_same_key() {
    let (unavailable, stored) =
        (refusal(503, "unavailable"), response(201, json!(Task::default())));
    let (client, requests) = peer(&[HANG_UP, &unavailable, &response(502, "proxy"), &stored]).await;
    client.send("painter", "A cat").await.unwrap();
    let requests = requests.await.unwrap();
    assert!(requests[0].contains(r#""key":"#), "{requests:?}");
    assert_eq!(requests, [requests[0].as_str(); 4]);
}

#[tokio::test]
async fn a_request_with_no_key_is_never_repeated() {
    let (client, _requests) = peer(&[HANG_UP, &response(200, json!(Task::default()))]).await;
    assert!(matches!(client.retry("abc").await, Err(Error::Unreachable { .. })));
}

#[tokio::test]
async fn a_refusal_and_a_server_that_is_no_hub_are_told_apart() {
    let (client, _requests) = peer(&[&refusal(404, "not_found"), &response(200, "<html>")]).await;
    let refused = client.get("abc").await.unwrap_err();
    assert_eq!((refused.code(), &*refused.to_string()), (Some("not_found"), "No. Try this."));
    assert!(matches!(client.get("abc").await, Err(Error::Protocol(_))));
}

#[tokio::test]
async fn a_hub_that_was_never_there_is_not_waited_for() {
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", deaf.local_addr().unwrap());
    let client = Client::builder().url(url).token("token").patience(Duration::MAX).build().unwrap();
    assert!(matches!(client.get("abc").await, Err(Error::Unreachable { .. })));
    assert!(matches!(client.follow("abc").next().await, Err(Error::Unreachable { .. })));
}

#[tokio::test]
async fn a_follower_resumes_after_its_last_whole_event_and_says_so_once() {
    let cut = response(200, event(1) + &event(2)[..40]);
    let rest = format!("{}event: task\ndata: {}\n\n", event(2), json!(Task::default()));
    let (client, requests) = peer(&[&cut, HANG_UP, &response(200, ""), &response(200, rest)]).await;
    let (mut updates, mut seen) = (client.follow("abc"), Vec::new());
    while let Some(update) = updates.next().await.unwrap() {
        seen.push(match update {
            Update::Event(event) => event.seq.to_string(),
            Update::Disconnected(_) => "lost".into(),
            Update::Reconnected => "back".into(),
            _ => "done".into(),
        });
    }
    assert_eq!(seen, ["1", "lost", "back", "2", "done"]);
    assert_eq!(
        requests.await.unwrap()[3],
        "GET /api/v1/tasks/abcdef/stream?after=1&until=question"
    );
}

#[tokio::test]
async fn a_watcher_that_has_seen_no_event_resumes_from_the_opening_cursor() {
    let (client, requests) = peer(&[&response(200, "id: 7\n\n"), &response(200, event(8))]).await;
    let mut updates = client.watch();
    while !matches!(updates.next().await.unwrap(), Some(Update::Event(_))) {}
    assert_eq!(requests.await.unwrap(), ["GET /api/v1/stream", "GET /api/v1/stream?cursor=7"]);
}

#[tokio::test]
async fn a_download_that_is_cut_goes_on_with_no_byte_repeated() {
    let sized = |body| format!("HTTP/1.1 200 X\r\ncontent-length: 6\r\n\r\n{body}");
    let (client, _requests) = peer(&[&sized("abcd"), &sized("ab"), &sized("abcdef")]).await;
    let file = client.file(&Part::new(Content::Blob(Blob { id: "0a".into(), size: 6 }))).unwrap();
    assert_eq!(file.read().await.unwrap(), b"abcdef");
}
