//! What `parlor probe` learns of an NLIP agent.
//!
//! NLIP has no discovery, so it asks in control messages, which should start no work.

use std::time::Duration;

use parlor_hub::board::words::headline;
use parlor_hub::board::{Content, Part, text_of};
use parlor_net::outbound::{Remote, StatusCode, Url, is_loopback};
use parlor_net::probe::Findings;
use serde_json::json;
use tokio::time::timeout;

use crate::client::{Client, Memory, Response, Standing};
use crate::contents::Contents;
use crate::encoding::Encoding;
use crate::wire::{self, Message};

const PATIENCE: Duration = Duration::from_secs(30);
const QUESTION: &str = "What can you do?";
const TOKEN: &str = "parlor_probe";

/// Fails with the reason why the URL does not speak NLIP.
pub async fn probe(remote: &Remote, send: Option<&str>) -> Result<Findings, String> {
    let mut client = Client::new(remote.clone());
    let mut greeting = greet(&mut client).await;
    let is_http = remote.url().scheme().starts_with("http");
    if is_http && greeting.is_err() && !client.url().path().trim_end_matches('/').ends_with("/nlip")
    {
        client = Client::at(remote.clone(), remote.join("nlip"));
        greeting = greet(&mut client).await.or(greeting);
    }
    let (reply, mut findings) = (greeting?, Findings::default());
    let url = client.url().clone();
    findings.fact("path", url.path());
    if reply.is_error {
        let words = headline(&text_of(&reply.parts.unwrap_or_default()), 200);
        findings.fault(format!(
            "It answers a control message with an error: {}",
            remote.redact(&words)
        ));
        return Ok(findings);
    }
    judge_greeting(reply, &mut findings);
    if is_http {
        judge_http(remote, &url, &mut findings).await;
    }
    findings.fact("bindings", bindings(remote, &url).await.join(", "));
    if ["http", "ws", "amqp"].contains(&url.scheme()) && !is_loopback(&url) {
        findings
            .warning("It is reached with no encryption, which NLIP allows only for prototypes.");
    }
    if let Some(text) = send {
        try_out(&mut client, text, &mut findings).await;
    }
    Ok(findings)
}

fn token() -> wire::Part {
    wire::Part::new("token", TOKEN, "echo me")
}

async fn greet(client: &mut Client) -> Result<Contents, String> {
    let message = Message { submessages: vec![token()], ..Message::control(QUESTION) };
    let response = timeout(PATIENCE, client.exchange(&mut Memory::default(), &message)).await;
    let response = response.map_err(|_| "it did not answer a control message".to_owned())?;
    let Response { status, contents, .. } = response.map_err(|error| error.to_string())?;
    let contents = contents.and_then(|it| it.parts.clone().map(|_| it));
    match status.filter(|status| *status >= 300) {
        Some(status) if contents.is_err() || [404, 405].contains(&status) => {
            Err(format!("it answers {status} to an NLIP message"))
        }
        Some(_) => contents.map(|contents| Contents { is_error: true, ..contents }),
        None => contents.map_err(|why| format!("its reply is not NLIP ({why})")),
    }
}

fn judge_greeting(reply: Contents, findings: &mut Findings) {
    if !reply.is_control {
        findings.fault("It answers a control message with a data message.");
    }
    if !reply.tokens.iter().any(|it| it.subformat == TOKEN && it.content == token().content) {
        findings.fault("It does not echo the tokens that it is sent.");
    }
    let own = reply.tokens.iter().filter(|it| it.subformat != TOKEN);
    let own: Vec<&str> = own.map(|it| it.subformat.as_str()).collect();
    if !own.is_empty() {
        findings.fact("its tokens", own.join(", "));
    }
    let parts = reply.parts.unwrap_or_default();
    let uploads = parts.iter().any(|part| matches!(part.content, Content::Url(_)));
    findings.fact("uploads", if uploads { "it offers an address" } else { "it offers no address" });
}

async fn judge_http(remote: &Remote, url: &Url, findings: &mut Findings) {
    let post = |body| remote.post(url.clone()).json(&body).timeout(PATIENCE);
    let capitals = json!({
        "MessageType": "Control", "Format": "Text", "Subformat": "English", "Content": QUESTION,
    });
    if let Ok(response) = post(capitals).send().await {
        if response.url() != url {
            let path = response.url().path();
            findings.warning(format!("It redirects to {path}, which AG2's client cannot follow."));
        }
        if !response.status().is_success() {
            findings
                .fault("It refuses field names with capitals, though letter case must not matter.");
        }
    }
    let Ok(response) = post(json!({"messagetype": "control"})).send().await else { return };
    let status = response.status();
    let body = response.bytes(1 << 20).await.unwrap_or_default();
    match Encoding::Json.read(&body).map(Contents::from) {
        Ok(Contents { parts: Ok(_), is_error, .. }) if is_error || status != StatusCode::OK => {}
        Ok(Contents { parts: Ok(_), .. }) => {
            findings.warning("It takes a message that has no `format` or `content`.");
        }
        _ => drop(findings.warning("Its errors are not NLIP messages.")),
    }
}

/// The WebSocket paths are fixed by the standard, and so can be tried.
async fn bindings(remote: &Remote, url: &Url) -> Vec<&'static str> {
    const SOCKETS: [(&str, &str); 2] =
        [("ws", "WebSocket with CBOR"), ("ws/text", "WebSocket with JSON")];
    let path = url.path().trim_end_matches('/');
    let scheme = match url.scheme() {
        "http" => "ws",
        "https" => "wss",
        "ws" | "wss" => return vec![SOCKETS[usize::from(path.ends_with("/text"))].1],
        _ => return vec!["AMQP 1.0"],
    };
    let mut found = vec!["HTTP"];
    for (ending, name) in SOCKETS {
        let mut url = url.clone();
        url.set_path(&format!("{path}/{ending}"));
        if url.set_scheme(scheme).is_ok()
            && greet(&mut Client::at(remote.clone(), url)).await.is_ok()
        {
            found.push(name);
        }
    }
    found
}

async fn try_out(client: &mut Client, text: &str, findings: &mut Findings) {
    let mut memory = Memory::default();
    let Ok(heard) = timeout(PATIENCE * 4, client.say(&mut memory, vec![Part::text(text)])).await
    else {
        findings.warning("It did not answer the message in two minutes.");
        return;
    };
    match heard {
        Err(error) => findings.fault(format!("The message failed: {error}.")),
        Ok(heard) => match heard.standing {
            Standing::Done => findings.fact("reply", headline(&text_of(&heard.parts), 200)),
            Standing::Working => findings.fact("reply", "still working"),
            Standing::Asking { .. } => findings.fact("question", headline(&heard.words, 200)),
            _ => findings.fault(format!("The message failed: {}", heard.words)),
        },
    };
    if client.cancel(&mut memory).await.is_err() {
        findings.warning("The task that the message started could not be canceled.");
    }
}
