//! Control messages. None reaches the agent.

use parlor_hub::Visit;
use parlor_hub::board::{self, Refusal, RefusalKind, TaskId, text_of};
use serde_json::json;

use super::reply::Reply;
use super::tokens::Place;
use super::{Binding, Caller, Effect, tickets};
use crate::wire::Part;

const HELP: &str = "This agent takes text, structured, binary, location and generic messages. As a \
    control message, `cancel` ends the task in hand, and on a WebSocket `push` asks for progress \
    and results as they come.";
const HOW_TO_UPLOAD: &str =
    "POST a large file to this address, and it goes with your next message:";

pub async fn obey(
    caller: &Caller,
    visit: &Visit,
    place: &mut Option<Place>,
    parts: &[board::Part],
) -> Result<(Reply, Effect), Refusal> {
    let text = text_of(parts).to_lowercase();
    let words: Vec<&str> = text.trim().trim_end_matches('.').split_whitespace().take(3).collect();
    let reply = match words[..] {
        ["push"] | ["push", "on"] => return Ok(pushes(caller, true)),
        ["push", "off"] => return Ok(pushes(caller, false)),
        ["cancel"] => cancel(visit, place, None).await?,
        ["cancel", id] if TaskId::parse(id).is_some() => {
            cancel(visit, place, TaskId::parse(id)).await?
        }
        // The standard leaves the wording free, so every other reply has the address.
        _ => {
            let thread = &place.get_or_insert_with(Place::new).thread;
            let ticket = tickets::issue(&caller.hub, visit, thread).await?;
            let base = caller.hub.base_url(&caller.arrival.headers);
            let url = format!("{base}{}", tickets::path(visit.agent(), &ticket));
            let address = Part::new("structured", "uri", url.as_str());
            let first = match text.contains("upload") {
                true => address.clone(),
                false => Part::text(format!("{HELP} {HOW_TO_UPLOAD} {url}")),
            };
            Reply::control(first).with(address.labelled("upload"))
        }
    };
    Ok((reply, Effect::None))
}

fn pushes(caller: &Caller, wanted: bool) -> (Reply, Effect) {
    let (is_on, words) = match (caller.binding, wanted) {
        (Binding::WebSocket, true) => (true, "Progress, questions and results will be pushed."),
        (Binding::WebSocket, false) => (false, "Nothing will be pushed."),
        _ => (false, "Only a WebSocket can be pushed to."),
    };
    let mut reply = Reply::control(Part::text(words));
    reply.facts = json!({"push": is_on});
    (reply, Effect::Pushes(is_on))
}

async fn cancel(
    visit: &Visit,
    place: &mut Option<Place>,
    named: Option<TaskId>,
) -> Result<Reply, Refusal> {
    let task = match (named, &*place) {
        (Some(task), _) | (None, &Some(Place { awaited: Some(task), .. })) => Some(task),
        (None, Some(place)) => visit.latest(&place.thread).await?,
        (None, None) => None,
    };
    let Some(task) = task else {
        return Ok(Reply::control(Part::text("This conversation has no task to cancel.")));
    };
    let words = match visit.cancel(&task.to_string()).await {
        Ok(_) => "The task was canceled.",
        Err(refusal) if refusal.kind == RefusalKind::Ended => "The task had already ended.",
        Err(refusal) => return Err(refusal),
    };
    if let Some(place) = place {
        place.awaited.take_if(|awaited| *awaited == task);
    }
    Ok(Reply::control(Part::text(words)))
}
