//! Turns arguments, stdin and files into a message.

use std::fmt::Display;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use parlor_net::text::decode;
use parlor_sdk::{File, Message};

use crate::args::Request;
use crate::exit::Failure;

/// The argument itself or, for `-`, all of stdin.
pub fn text(given: String) -> Result<String, Failure> {
    if given != "-" {
        return Ok(given);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(|error| unreadable("stdin", error))?;
    decode(&bytes).map_err(|error| {
        unreadable("stdin", error).hint("To send it as it is, attach it with --file.".to_owned())
    })
}

pub fn text_file(path: &Path) -> Result<String, Failure> {
    let bytes = std::fs::read(path).map_err(|error| unreadable(path.display(), error))?;
    decode(&bytes).map_err(|error| unreadable(path.display(), error))
}

pub fn reads_stdin(request: &Request) -> bool {
    request.text.as_ref().map_or(request.files.is_empty(), |text| text == "-")
}

pub async fn message(request: &Request) -> Result<Message, Failure> {
    let mut message = match &request.text {
        Some(given) => text(given.clone())?.into(),
        None if !reads_stdin(request) => Message::default(),
        None if io::stdin().is_terminal() => {
            let hint = "Give some text, attach a file with --file, or pipe the text in.";
            return Err(Failure::usage("There is nothing to send.").hint(hint.to_owned()));
        }
        None => text("-".to_owned())?.into(),
    };
    for path in &request.files {
        message = message.file(file(path).await?);
    }
    Ok(message)
}

pub async fn file(path: &Path) -> Result<File, Failure> {
    let file = File::open(path).await.map_err(|error| match error {
        parlor_sdk::Error::File { cause, .. } => unreadable(path.display(), cause),
        other => other.into(),
    })?;
    Ok(file.with_media_type(mime_guess::from_path(path).first_or_octet_stream().essence_str()))
}

fn unreadable(what: impl Display, why: impl Display) -> Failure {
    Failure::usage(format!("Cannot read {what}: {why}."))
}
