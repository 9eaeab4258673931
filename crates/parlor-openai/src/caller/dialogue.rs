//! A conversation with a model, whichever API carries it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [Tool],
    /// A JSON Schema for the reply's text.
    pub schema: Option<&'a Value>,
}

#[derive(Clone, Debug)]
pub enum Message {
    User(Vec<Piece>),
    Assistant(Reply),
    Result { call: String, text: String },
}

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    File(File),
}

#[derive(Clone, Debug)]
pub struct File {
    pub medium: Medium,
    pub media_type: String,
    pub name: String,
    pub bytes: Vec<u8>,
}

/// What a model may take besides text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Medium {
    Image,
    Audio,
    Pdf,
}

impl Medium {
    /// None for a format that the API does not carry.
    pub fn of(media_type: &str) -> Option<Self> {
        match media_type {
            "image/png" | "image/jpeg" | "image/gif" | "image/webp" => Some(Self::Image),
            "audio/wav" | "audio/x-wav" | "audio/wave" | "audio/mpeg" | "audio/mp3" => {
                Some(Self::Audio)
            }
            "application/pdf" => Some(Self::Pdf),
            _ => None,
        }
    }
}

impl File {
    pub(super) fn data_url(&self) -> String {
        crate::data_url::encode(&self.media_type, &self.bytes)
    }

    /// The same in both APIs.
    pub(super) fn audio_part(&self) -> Value {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let format = if self.media_type.contains("wav") { "wav" } else { "mp3" };
        let audio = json!({"data": BASE64_STANDARD.encode(&self.bytes), "format": format});
        json!({"type": "input_audio", "input_audio": audio})
    }
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

/// It is saved as a step, so its fields are part of the stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// Reasoning and signatures, which go back to their author and to no other model.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(super) echo: Map<String, Value>,
    pub author: String,
    #[serde(skip)]
    pub finish: Finish,
    #[serde(skip)]
    pub tokens: Option<Tokens>,
}

impl Reply {
    /// Words that the agent said earlier.
    pub fn said(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Finish {
    #[default]
    Whole,
    /// It met the cap on its tokens.
    Cut,
    Refused(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// As the model wrote them.
    pub arguments: String,
    /// Gemini's signature.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(super) echo: Value,
}

impl Call {
    /// The error is worded for the model.
    pub fn parse(&self) -> Result<Map<String, Value>, String> {
        if matches!(self.arguments.trim(), "" | "null") {
            return Ok(Map::new());
        }
        parlor_net::json::parse(self.arguments.as_bytes())
            .map_err(|error| format!("The arguments must be one JSON object. {error}"))
    }

    /// Servers refuse a conversation that holds broken arguments, even their own.
    pub(super) fn valid_arguments(&self) -> Cow<'_, str> {
        match self.parse() {
            Ok(arguments) if !arguments.is_empty() => Cow::from(&self.arguments),
            _ => Cow::from("{}"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tokens {
    pub input: u64,
    /// Those of the input that the provider had cached.
    pub cached: u64,
    pub output: u64,
}

/// Text alone goes as one string, which every server takes.
pub(super) fn content(pieces: &[Piece], part: impl Fn(&Piece) -> Value) -> Value {
    let texts = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        Piece::File(_) => None,
    });
    match texts.collect::<Option<Vec<&str>>>() {
        Some(texts) => texts.join("\n\n").into(),
        None => pieces.iter().map(part).collect(),
    }
}
