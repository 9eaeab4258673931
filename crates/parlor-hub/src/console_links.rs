//! Links that sign an operator in to the console, once.

use std::time::Duration;

use parlor_board::{Fingerprint, NoteChange, Refusal, RefusalKind, Scope};
use serde_json::json;

use crate::{Hub, Notes, Operator};

const LIFETIME: Duration = Duration::from_secs(3_600);

impl Operator {
    pub async fn console_link(&self) -> Result<String, Refusal> {
        let token = Fingerprint::from_bits(rand::random()).to_string();
        self.hub.console_links().put(&hash(&token), &self.warrant(), Some(LIFETIME)).await?;
        Ok(format!("{}/console/sign-in?token={token}", self.hub.fleet().edge.console_url()))
    }
}

fn hash(token: &str) -> String {
    Fingerprint::of(&token).to_string()
}

impl Hub {
    fn console_links(&self) -> Notes {
        self.notes(&Scope::Hub, "console-link")
    }

    /// The warrant of whoever made the link. Of several who race for one, only one gets it.
    pub async fn spend_console_link(&self, token: &str) -> Result<Option<String>, Refusal> {
        let (links, name) = (self.console_links(), hash(token));
        let Some(warrant) = links.get::<String>(&name).await? else { return Ok(None) };
        let expected = Some(Some(json!(warrant)));
        let removal = NoteChange { value: None, expected, ..links.change(&name, &(), None) };
        match self.change_notes(vec![removal]).await {
            Ok(()) => Ok(Some(warrant)),
            Err(refusal) if refusal.kind == RefusalKind::Conflict => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }
}
