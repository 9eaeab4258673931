//! The arguments of the commands that talk to a stranger directly.

use std::path::PathBuf;

use clap::Args;
use parlor_net::outbound::header::{HeaderName, HeaderValue};
use parlor_net::outbound::{Allowed, Certificates, Credentials, Guard, Remote, Url};

use super::Format;
use crate::exit::Failure;

#[derive(Args)]
pub struct Probe {
    /// The agent's address, or its card's
    pub url: String,
    /// Also send this text, which starts a task there
    #[arg(long, value_name = "TEXT")]
    pub send: Option<String>,
    #[command(flatten)]
    pub reach: Reach,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Reach {
    /// A key to send as `Authorization: Bearer KEY`
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// A header to send, such as 'X-API-Key: KEY'. May be repeated
    #[arg(long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// A certificate authority to trust beside the system's, in PEM
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// A private host or network that the stranger may send Parlor on to. May be repeated
    #[arg(long, value_name = "HOST")]
    allow_private: Vec<Allowed>,
}

impl Reach {
    /// No error quotes the URL or a header, since either may hold a secret.
    pub fn remote(&self, url: &str) -> Result<Remote, Failure> {
        let url = Url::parse(url).ok().filter(Url::has_host).ok_or_else(|| {
            Failure::usage("That is not a URL.")
                .hint("Give a whole one, such as https://example.com/agents/facts/.".to_owned())
        })?;
        let mut credentials = Credentials::default();
        for header in &self.headers {
            let read = |(name, value): (&str, &str)| {
                HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok())
            };
            let (name, value) = (header.split_once(':').and_then(read))
                .ok_or_else(|| Failure::usage("Write `--header` as 'NAME: VALUE'."))?;
            credentials.headers.append(name, value);
        }
        if let Some(key) = &self.api_key {
            credentials = credentials.bearer(key).map_err(Failure::usage)?;
        }
        if let Some(path) = &self.ca {
            let pem = std::fs::read(path).map_err(|why| why.to_string());
            credentials.ca = (pem.and_then(|pem| Certificates::from_pem(&pem)))
                .map_err(|why| Failure::usage(format!("Cannot use {}: {why}.", path.display())))?;
        }
        Ok(Remote::new(url, credentials, Guard::new(self.allow_private.clone())))
    }
}
