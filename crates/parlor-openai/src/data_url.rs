//! Files inside JSON, as the API carries them.

use base64::prelude::{BASE64_STANDARD, Engine};

pub fn encode(media_type: &str, bytes: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes))
}
