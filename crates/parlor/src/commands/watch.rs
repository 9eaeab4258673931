//! `watch`.

use parlor_sdk::client::Update;

use super::follow::{HUB_BACK, HUB_LOST};
use super::{patient_client, show};
use crate::args::Format;
use crate::exit::{Outcome, Status};
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Tone, note, print_json, stdout_is_closed};

pub async fn watch(format: Format) -> Outcome {
    let client = patient_client()?;
    let widest = client.agents().await?.iter().map(|agent| agent.name.len()).max().unwrap_or(0);
    let mut updates = client.watch();
    note(|page| page.say(Tone::Faint.of(format!("Watching {}. Ctrl-C stops.", client.url()))));
    while !stdout_is_closed()
        && let Some(update) = updates.next().await?
    {
        match update {
            Update::Event(event) if format.json => print_json(&event)?,
            Update::Event(event) if show::is_news(&event) => {
                let label = Tone::Faint
                    .of(format!("{}  ", Out.clock(&event.at)))
                    .add(Tone::Strong, format!("{}  ", Out.id(&event.task)))
                    .then(Line::from(event.agent.as_deref().unwrap_or_default()).pad(widest + 2))
                    .then(show::kind(&event).pad(15));
                Page::new(Out).item(label, &event.text).print()?;
            }
            Update::Disconnected(_) => note(|page| page.say(Tone::Alert.of(HUB_LOST))),
            Update::Reconnected => note(|page| page.say(Tone::Faint.of(HUB_BACK))),
            _ => {}
        }
    }
    Ok(Status::DONE)
}
