//! A conversation cut to fit one model's context.

use parlor_hub::Hub;
use parlor_hub::board::words::count;
use parlor_openai::caller::{File, Medium, Message, Model, Piece};
use parlor_wire::frames::Report;

use super::conversation::Conversation;
use super::reader::Reader;

/// Fewer than English has, because code and other scripts have fewer.
const BYTES_IN_A_TOKEN: u64 = 3;
/// No result is cut shorter than this.
const SHORTEST_RESULT: usize = 500;

pub(super) struct Script {
    documents: Vec<Message>,
    history: Vec<Vec<Message>>,
    request: Vec<Message>,
    rounds: Vec<Vec<Message>>,
    aside: Vec<Message>,
}

pub(super) struct Window {
    pub messages: Vec<Message>,
    pub tokens: u64,
    /// What was left out, if anything was.
    pub loss: Option<String>,
}

impl Script {
    pub async fn of(
        conversation: &Conversation,
        aside: Option<&str>,
        model: &Model,
        hub: &Hub,
    ) -> Result<Self, Report> {
        let mut reader = Reader::new(model, hub);
        let request = match reader.pieces(&conversation.request).await? {
            pieces if pieces.is_empty() => note("[The request is empty.]"),
            pieces => Message::User(pieces),
        };
        Ok(Self {
            request: vec![request],
            documents: vec![Message::User(reader.pieces(&conversation.documents).await?)],
            rounds: reader.groups(&conversation.rounds).await?,
            history: reader.groups(&conversation.history).await?,
            aside: aside.map(note).into_iter().collect(),
        })
    }

    /// Leaves out earlier exchanges, then earlier rounds, each whole and oldest first, and at last
    /// the ends of the latest results. What remains may still be more than `room`.
    pub fn window(&self, room: u64) -> Window {
        let groups = self.history.iter().chain(&self.rounds);
        let all = groups.chain([&self.documents, &self.request, &self.aside]);
        let mut size: u64 = all.map(|group| tokens(group)).sum();
        let mut shed = |groups: &[Vec<Message>]| {
            let is_shed = |group: &&Vec<Message>| {
                let is_over = size > room;
                size -= if is_over { tokens(group) } else { 0 };
                is_over
            };
            groups.iter().take_while(is_shed).count()
        };
        let exchanges = shed(&self.history);
        let rounds = shed(&self.rounds[..self.rounds.len().saturating_sub(1)]);

        let (mut messages, mut losses) = (self.documents.clone(), Vec::new());
        let mut leave_out = |number: usize, noun: &str| {
            let lost = (number > 0).then(|| count(number as u64, noun))?;
            losses.push(lost.clone());
            Some(note(&format!("[Left out here, to fit your context: {lost}.]")))
        };
        messages.extend(leave_out(exchanges, "earlier exchange"));
        messages.extend(self.history[exchanges..].concat());
        messages.extend(self.request.iter().cloned());
        messages.extend(leave_out(rounds, "earlier round"));
        messages.extend(self.rounds[rounds..].concat());
        if size > room && shorten_results(&mut messages, (size - room) * BYTES_IN_A_TOKEN) {
            losses.push("the end of a long result".to_owned());
        }
        messages.extend(self.aside.iter().cloned());
        let loss = (!losses.is_empty()).then(|| losses.join(" and "));
        Window { tokens: tokens(&messages), messages: alternate(messages), loss }
    }
}

fn note(text: &str) -> Message {
    Message::User(vec![Piece::Text(text.to_owned())])
}

/// Takes `excess` bytes from the longest results. False if none is long enough to cut.
fn shorten_results(messages: &mut [Message], excess: u64) -> bool {
    let results = messages.iter_mut().filter_map(|message| match message {
        Message::Result { text, .. } => Some(text),
        _ => None,
    });
    let mut results: Vec<&mut String> = results.collect();
    results.sort_by_key(|text| text.len());
    let whole: usize = results.iter().map(|text| text.len()).sum();
    let (mut room, mut is_cut) = (whole.saturating_sub(excess as usize), false);
    for (left, text) in (1..=results.len()).rev().zip(results) {
        let share = (room / left).max(SHORTEST_RESULT);
        is_cut |= cut(text, share);
        room = room.saturating_sub(text.len());
    }
    is_cut
}

/// Keeps `text` within `most` bytes, and says so in it.
pub(super) fn cut(text: &mut String, most: usize) -> bool {
    let whole = text.len();
    if whole > most {
        let mark = format!("\n[Cut here: the whole has {whole} bytes.]");
        text.truncate(text.floor_char_boundary(most.saturating_sub(mark.len())));
        text.push_str(&mark);
    }
    whole > most
}

/// Some models' templates refuse two messages in a row from one side, or an empty one.
fn alternate(messages: Vec<Message>) -> Vec<Message> {
    let mut merged: Vec<Message> = Vec::new();
    for message in messages {
        match (merged.last_mut(), message) {
            (_, Message::User(pieces)) if pieces.is_empty() => {}
            (_, Message::Assistant(reply)) if reply.text.is_empty() && reply.calls.is_empty() => {}
            (Some(Message::User(known)), Message::User(more)) => known.extend(more),
            (Some(Message::Assistant(known)), Message::Assistant(more))
                if more.calls.is_empty() =>
            {
                known.text.extend(["\n\n", &more.text]);
            }
            (_, message) => merged.push(message),
        }
    }
    merged
}

pub(super) fn estimate(text: &str) -> u64 {
    (text.len() as u64).div_ceil(BYTES_IN_A_TOKEN)
}

pub(super) fn tokens(messages: &[Message]) -> u64 {
    let of_piece = |piece: &Piece| match piece {
        Piece::Text(text) => estimate(text),
        Piece::File(File { medium: Medium::Image, .. }) => 1_000,
        Piece::File(file) => (file.bytes.len() as u64 / 500).max(1_000),
    };
    let of_message = |message: &Message| match message {
        Message::User(pieces) => pieces.iter().map(of_piece).sum(),
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| 16 + estimate(&call.arguments));
            estimate(&reply.text) + calls.sum::<u64>()
        }
        Message::Result { text, .. } => estimate(text),
    };
    messages.iter().map(|message| 4 + of_message(message)).sum()
}
