//! How a chat is known again.
//!
//! A chat has no id: each request just carries all that was said. So each reply leaves a note,
//! under the reference that a question prints or else under a hash of the chat up to there.

use std::time::Duration;

use parlor_hub::Visit;
use parlor_hub::board::{Fingerprint, QuestionId, Refusal, Role, text_of};

use super::Request;
use super::place::Place;

pub const REPLIES: &str = "openai-reply";
const REFERENCE_CHARS: usize = 12;
const KEEP_CHAT: Duration = Duration::from_secs(30 * 86_400);
const KEEP_QUESTION: Duration = Duration::from_secs(365 * 86_400);

/// What a question prints, to be found again by.
pub fn reference(question: QuestionId) -> String {
    let whole = Fingerprint::of(&question).to_string();
    whole[whole.len() - REFERENCE_CHARS..].to_owned()
}

pub fn reference_in(reply: &str) -> Option<&str> {
    let reference = reply.trim_end().strip_suffix(')')?.rsplit_once("(ref ")?.1;
    (reference.len() == REFERENCE_CHARS).then_some(reference)
}

/// Of all that was said up to the last reply, or with the new messages too.
pub fn hash(request: &Request, with_new: bool) -> Fingerprint {
    let all = request.earlier.iter().chain(request.new.iter().filter(|_| with_new));
    all.fold(Fingerprint::of(&request.model), |before, said| {
        let files = said.parts.iter().filter(|part| part.as_text().is_none());
        let before = files.fold(before, |before, file| Fingerprint::of(&(before, &file.content)));
        link(before, said.role, &text_of(&said.parts))
    })
}

/// Front ends change the spacing of what they keep, and some put the reasoning before it.
fn link(before: Fingerprint, role: Role, text: &str) -> Fingerprint {
    let wrappers = [("<think>", "</think>"), ("<details type=\"reasoning\"", "</details>")];
    let bare = wrappers
        .iter()
        .find_map(|(open, close)| Some(text.trim_start().strip_prefix(open)?.split_once(close)?.1));
    let letters: String = bare.unwrap_or(text).split_whitespace().collect();
    Fingerprint::of(&(before, role == Role::Caller, letters))
}

pub async fn note_question(
    visit: &Visit,
    place: &Place,
    question: QuestionId,
) -> Result<(), Refusal> {
    visit.notes(REPLIES).put(&reference(question), place, Some(KEEP_QUESTION)).await
}

pub async fn note_result(
    visit: &Visit,
    place: &Place,
    history: Fingerprint,
    text: &str,
) -> Result<(), Refusal> {
    let name = link(history, Role::Agent, text).to_string();
    visit.notes(REPLIES).put(&name, place, Some(KEEP_CHAT)).await
}
