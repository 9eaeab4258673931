//! `console`.

use parlor_sdk::Client;

use crate::args::Format;
use crate::exit::{Outcome, Status};
use crate::ui::{Page, Stream, Tone, note, print_json};

pub async fn console(format: Format) -> Outcome {
    let link = Client::new()?.console_link().await?;
    if format.json {
        print_json(&link)?;
        return Ok(Status::DONE);
    }
    if Stream::Out.is_terminal() {
        note(|page| page.say(Tone::Faint.of("This link signs you in once, within an hour:")));
    }
    Page::new(Stream::Out).row(link.url.into()).print()?;
    Ok(Status::DONE)
}
