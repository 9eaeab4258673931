//! Files inside JSON, as the API carries them.

use base64::prelude::{BASE64_STANDARD, Engine};

pub fn encode(media_type: &str, bytes: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes))
}

/// Takes a data URL, with its media type, or bare base64.
pub fn decode(text: &str) -> Option<(Option<String>, Vec<u8>)> {
    let (media_type, encoded) = match text.strip_prefix("data:") {
        Some(rest) => rest.split_once(";base64,")?,
        None => ("", text),
    };
    let bytes = parlor_net::base64::decode(encoded)?;
    Some(((!media_type.is_empty()).then(|| media_type.to_owned()), bytes))
}
