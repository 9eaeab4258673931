//! Delivering a notification to a webhook or a command.

use std::sync::Arc;

use async_trait::async_trait;
use parlor_agents::Launcher;
use parlor_hub::{Notification, Notifier};
use serde_json::json;

use crate::config::{Format, Target};

struct Configured {
    target: Target,
    launcher: Arc<Launcher>,
}

pub(super) fn new(target: &Target, launcher: &Arc<Launcher>) -> Arc<dyn Notifier> {
    Arc::new(Configured { target: target.clone(), launcher: launcher.clone() })
}

#[async_trait]
impl Notifier for Configured {
    async fn deliver(&self, notification: &Notification) -> Result<(), String> {
        let (text, whole) = (&notification.text, json!(notification).to_string());
        match &self.target {
            Target::Command(program) => {
                let env = [("PARLOR_TEXT", text.into())];
                self.launcher.run(program, format!("{whole}\n").as_bytes(), &env).await
            }
            Target::Webhook { remote, format } => {
                let (media_type, body) = match format {
                    Format::Json => ("application/json", whole),
                    Format::Text => ("text/plain; charset=utf-8", text.clone()),
                    Format::Slack => ("application/json", for_slack(text)),
                };
                let request = remote.post(remote.url().clone()).header("content-type", media_type);
                match request.body(body).send().await.map_err(|error| error.to_string())?.status() {
                    status if status.is_success() => Ok(()),
                    status => Err(format!("the webhook answered {status}")),
                }
            }
        }
    }
}

/// As markup, an agent's text could call a whole channel, or have Slack fetch and show a link.
fn for_slack(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}).to_string()
}
