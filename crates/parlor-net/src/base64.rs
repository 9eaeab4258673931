//! Reading base64 as senders write it.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};

/// Takes either alphabet, with or without padding and line breaks.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    let text = text.replace(['\r', '\n'], "");
    STANDARD_PAD_INDIFFERENT.decode(&text).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(&text)).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_common_spelling_gives_the_same_bytes() {
        for text in ["+/8=", "+/8", "-_8=", "+/\r\n8="] {
            assert_eq!(super::decode(text), Some(vec![0xfb, 0xff]));
        }
        assert_eq!(super::decode("!"), None);
    }
}
