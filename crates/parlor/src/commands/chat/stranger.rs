//! Chatting with an agent at a URL, with no hub.

use std::time::Duration;

use parlor_board::{Content, Part, State};
use parlor_net::outbound::Remote;
use parlor_nlip::{Memory, Standing};
use parlor_sdk::File;
use tokio::sync::watch;
use tokio::time::{Instant, interval, sleep_until};

use super::reply::Reply;
use crate::exit::{Failure, Status};
use crate::ui::{LiveLine, Tone, note, words};

/// A message is put together in memory.
const FILE_BYTES: u64 = 256 << 20;
/// How long a task that is known to be running may be out of reach.
const OUTAGE: Duration = Duration::from_secs(60);

pub struct Stranger {
    remote: Remote,
    name: String,
    protocol: Protocol,
}

enum Protocol {
    Nlip(Box<parlor_nlip::Client>, Memory),
    A2a(Box<parlor_a2a::Chat>),
}

impl Stranger {
    /// An A2A agent has a card. NLIP has no way to tell, so it is whatever is left.
    pub async fn open(remote: Remote) -> Result<Self, Failure> {
        let unreachable = |error| Failure::new(Status::UNREACHABLE, sentence(error));
        remote.reach().await.map_err(|error| unreachable(error.to_string()))?;
        let url = remote.url();
        let is_nlip =
            !url.scheme().starts_with("http") || url.path().split('/').any(|it| it == "nlip");
        let chat = if is_nlip { None } else { parlor_a2a::Chat::open(remote.clone()).await.ok() };
        let (name, protocol) = match chat {
            Some(chat) => (chat.name().to_owned(), Protocol::A2a(Box::new(chat))),
            None => {
                let client = Box::new(parlor_nlip::Client::new(remote.clone()));
                (remote.name(), Protocol::Nlip(client, Memory::default()))
            }
        };
        Ok(Self { remote, name, protocol })
    }

    pub fn introduce(&self) -> (&str, &str) {
        (&self.name, if let Protocol::A2a(_) = self.protocol { "by A2A" } else { "by NLIP" })
    }

    pub async fn say(&mut self, text: &str, files: Vec<File>) -> Result<Reply, Failure> {
        let parts = parts(text, files).await?;
        let (progress, mut latest) = watch::channel(String::new());
        let mut tell = move |words: &str| drop(progress.send(words.to_owned()));
        let work = async {
            match &mut self.protocol {
                Protocol::Nlip(client, memory) => by_nlip(client, memory, parts, &mut tell).await,
                Protocol::A2a(chat) => by_a2a(chat, parts, &mut tell).await,
            }
        };
        tokio::pin!(work);
        let (mut live, mut redraw) = (LiveLine::new(), interval(Duration::from_millis(100)));
        let mut shown = String::new();
        loop {
            tokio::select! {
                reply = &mut work => return reply.map_err(|words| Failure::refused(sentence(words))),
                _ = redraw.tick() => {}
            }
            let words = latest.borrow_and_update().clone();
            match &mut live {
                Some(live) if words.is_empty() => live.draw("Waiting for a reply".into()),
                Some(live) => live.draw(words.as_str().into()),
                None if words != shown => note(|page| page.say(Tone::Faint.of(&words))),
                None => {}
            }
            shown = words;
        }
    }

    /// False if the protocol gave no way to.
    pub async fn cancel(&mut self) -> Result<bool, Failure> {
        match &mut self.protocol {
            Protocol::Nlip(client, memory) => {
                let canceled = client.cancel(memory).await;
                canceled.map_err(|error| Failure::refused(sentence(error.to_string())))
            }
            Protocol::A2a(chat) => {
                chat.cancel().await;
                Ok(true)
            }
        }
    }

    pub async fn forget(&mut self) -> Result<(), Failure> {
        *self = Self::open(self.remote.clone()).await?;
        Ok(())
    }
}

type Tell<'a> = &'a mut (dyn FnMut(&str) + Send);

async fn by_nlip(
    client: &mut parlor_nlip::Client,
    memory: &mut Memory,
    parts: Vec<Part>,
    tell: Tell<'_>,
) -> Result<Reply, String> {
    let mut asked = Instant::now();
    let mut heard = client.say(memory, parts).await.map_err(|error| error.to_string())?;
    let mut reached = Instant::now();
    while heard.standing == Standing::Working {
        tell(&heard.words);
        sleep_until(asked + Duration::from_secs(1)).await;
        asked = Instant::now();
        let is_patient = reached.elapsed() < OUTAGE;
        match client.look(memory).await {
            Ok(next)
                if is_patient && matches!(next.standing, Standing::Busy(_) | Standing::Unsure) =>
            {
                heard.words = next.words;
            }
            Ok(next) => (heard, reached) = (next, Instant::now()),
            Err(error) if is_patient && error.is_transient() => heard.words = error.to_string(),
            Err(error) => return Err(error.to_string()),
        }
    }
    match heard.standing {
        Standing::Done => Ok(result(heard.parts, String::new())),
        Standing::Asking { choices, schema } => {
            Ok(Reply::Question { text: heard.words, choices, schema })
        }
        Standing::Failed | Standing::Rejected if !memory.has_task() => {
            Ok(Reply::Failed(Failure::refused(sentence(heard.words))))
        }
        _ => Err(heard.words),
    }
}

async fn by_a2a(
    chat: &mut parlor_a2a::Chat,
    parts: Vec<Part>,
    tell: Tell<'_>,
) -> Result<Reply, String> {
    let parlor_a2a::Heard { state, words, choices, parts, .. } = chat.say(parts, tell).await?;
    Ok(match state {
        State::Waiting => Reply::Question { text: words, choices, schema: None },
        State::Completed if parts.is_empty() => result(vec![Part::text(words)], String::new()),
        State::Completed => result(parts, words),
        State::Failed => Reply::Failed(Failure::refused(format!("The task failed. {words}"))),
        other => {
            Reply::Failed(Failure::refused(format!("The task was {}. {words}", other.as_str())))
        }
    })
}

async fn parts(text: &str, files: Vec<File>) -> Result<Vec<Part>, Failure> {
    if files.iter().map(File::size).sum::<u64>() > FILE_BYTES {
        let words = format!("A message to a URL can carry {} of files.", words::size(FILE_BYTES));
        return Err(Failure::usage(words).hint("Take them off with /detach.".to_owned()));
    }
    let mut parts: Vec<Part> = (!text.is_empty()).then(|| Part::text(text)).into_iter().collect();
    for file in files {
        let (name, media_type) = (Some(file.name()), file.media_type().map(str::to_owned));
        parts.push(Part { name, media_type, ..Part::new(Content::Bytes(file.read().await?)) });
    }
    Ok(parts)
}

fn result(mut parts: Vec<Part>, last_words: String) -> Reply {
    let file = |Part { content, media_type, name, .. }| {
        let Content::Bytes(bytes) = content else { return None };
        let media_type = media_type.unwrap_or_else(|| parlor_net::media::UNKNOWN.to_owned());
        let known = mime_guess::get_mime_extensions_str(&media_type).unwrap_or_default();
        let ending = known.iter().find(|it| media_type.ends_with(**it)).or(known.first());
        let ending = ending.filter(|_| !media_type.ends_with("octet-stream")).unwrap_or(&"bin");
        let name = name.unwrap_or_else(|| format!("file.{ending}"));
        Some(File::new(name, bytes).with_media_type(media_type))
    };
    let is_file = |part: &mut Part| matches!(part.content, Content::Bytes(_));
    let files = parts.extract_if(.., is_file).filter_map(file).collect();
    Reply::Result { parts: parlor_hub::shown_parts(parts), files, last_words }
}

/// Ends a clause with a stop. It gets no capital, since it often begins with a URL.
fn sentence(clause: String) -> String {
    if clause.ends_with(['.', '?', '!']) { clause } else { clause + "." }
}
