//! Hand-offs over A2A, at little cost to the caller.
//! Usage: `load HOST:PORT PATH CALLERS TASKS [unanswered]`. It prints its figures as JSON.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

struct Plan {
    address: String,
    path: String,
    tasks: u64,
    answers: bool,
    /// Keeps one run's message ids apart from another's.
    run: u128,
    started: AtomicU64,
}

struct Caller {
    plan: Arc<Plan>,
    socket: TcpStream,
    reply: Vec<u8>,
}

impl Caller {
    /// Gives the whole stream, which must mention `state`.
    async fn send(&mut self, message: &str, state: &str) -> Outcome<&str> {
        let Plan { address, path, .. } = &*self.plan;
        let body = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"SendStreamingMessage","params":{{"message":{{"role":"ROLE_USER",{message}}}}}}}"#
        );
        let request = format!(
            "POST {path} HTTP/1.1\r\nHost: {address}\r\nA2A-Version: 1.0\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        self.socket.write_all(request.as_bytes()).await?;
        self.reply.clear();
        while !self.reply.ends_with(b"\r\n0\r\n\r\n") {
            let read = self.socket.read_buf(&mut self.reply);
            if !matches!(tokio::time::timeout(Duration::from_secs(60), read).await, Ok(Ok(1..))) {
                break;
            }
        }
        let reply = std::str::from_utf8(&self.reply)?;
        if reply.contains(state) { Ok(reply) } else { Err(format!("no {state} in {reply}").into()) }
    }

    async fn hand_off(&mut self, number: u64) -> Outcome<()> {
        let id = format!("{}-{number}", self.plan.run);
        let request = format!(r#""messageId":"{id}","parts":[{{"text":"Summarize the report."}}]"#);
        let asked = self.send(&request, "TASK_STATE_INPUT_REQUIRED").await?;
        let task = asked.split(r#""taskId":""#).nth(1).and_then(|rest| rest.split('"').next());
        let task = task.ok_or("no event names the task")?;
        let answer =
            format!(r#""messageId":"{id}-a","taskId":"{task}","parts":[{{"text":"short"}}]"#);
        if self.plan.answers {
            self.send(&answer, "TASK_STATE_COMPLETED").await?;
        }
        Ok(())
    }
}

async fn call(plan: Arc<Plan>) -> Outcome<Vec<Duration>> {
    let socket = TcpStream::connect(&plan.address).await?;
    socket.set_nodelay(true)?;
    let mut caller = Caller { plan: plan.clone(), socket, reply: Vec::with_capacity(16 << 10) };
    let mut times = Vec::new();
    loop {
        let number = plan.started.fetch_add(1, Ordering::Relaxed);
        if number >= plan.tasks {
            return Ok(times);
        }
        let began = Instant::now();
        caller.hand_off(number).await?;
        times.push(began.elapsed());
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [address, path, callers, tasks, rest @ ..] = &args[..] else {
        return Err("usage: load HOST:PORT PATH CALLERS TASKS [unanswered]".into());
    };
    let plan = Arc::new(Plan {
        address: address.clone(),
        path: path.clone(),
        tasks: tasks.parse()?,
        answers: rest.is_empty(),
        run: std::time::UNIX_EPOCH.elapsed()?.as_nanos(),
        started: AtomicU64::new(0),
    });
    let began = Instant::now();
    let callers = (0..callers.parse()?).map(|_: u32| tokio::spawn(call(plan.clone())));
    let mut times = Vec::new();
    for caller in callers.collect::<Vec<_>>() {
        times.extend(caller.await??);
    }
    times.sort_unstable();
    let ms = |share: usize| times.get(times.len() * share / 100).map(|it| it.as_secs_f64() * 1e3);
    let rate = times.len() as f64 / began.elapsed().as_secs_f64();
    println!("{}", json!({"tasks_per_s": rate, "p50_ms": ms(50), "p99_ms": ms(99)}));
    Ok(())
}
