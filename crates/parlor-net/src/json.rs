//! Parsing JSON that comes from outside.

use serde::de::DeserializeOwned;

/// Stored records wrap what they hold, so this leaves room below the parser's own limit of 128.
pub const MAX_DEPTH: usize = 64;
/// The parser takes the string under this key for more JSON, whose nesting nobody has counted.
pub const RESERVED_KEY: &str = "$serde_json::private::RawValue";

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("The JSON is nested deeper than the limit of {MAX_DEPTH}.")]
    TooDeep,
    #[error("The JSON is broken: {0}.")]
    Syntax(serde_json::Error),
    /// It is JSON, but not of the expected shape.
    #[error("The JSON has the wrong shape: {}.", brief(.0))]
    Shape(serde_json::Error),
}

/// The parser quotes the value that it did not expect, which may be as long as the body.
fn brief(error: &serde_json::Error) -> String {
    const KEPT: usize = 200;
    let text = error.to_string();
    if text.len() <= KEPT * 2 {
        return text;
    }
    let (head, tail) = (text.ceil_char_boundary(KEPT), text.ceil_char_boundary(text.len() - KEPT));
    format!("{}…{}", &text[..head], &text[tail..])
}

/// Allows the byte order mark that Windows tools put first.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, JsonError> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    if is_too_deep(bytes) {
        return Err(JsonError::TooDeep);
    }
    if has_reserved_key(bytes) {
        let words = format!("the key `{RESERVED_KEY}` is not allowed");
        return Err(JsonError::Shape(serde::de::Error::custom(words)));
    }
    serde_json::from_slice(bytes).map_err(|error| {
        if error.is_data() {
            JsonError::Shape(error)
        } else if str::from_utf8(bytes).is_err() || bytes.iter().take(2).any(|byte| *byte == 0) {
            // Windows tools send UTF-16 or a code page, and the parser would blame some character.
            JsonError::Syntax(serde::de::Error::custom("it is not in UTF-8, as JSON must be"))
        } else {
            JsonError::Syntax(error)
        }
    })
}

/// However it is escaped, the key has no quote in it, and so lies whole between two.
fn has_reserved_key(bytes: &[u8]) -> bool {
    let spells_it = |piece: &[u8]| {
        let unescaped = || serde_json::from_slice::<String>(&[b"\"", piece, b"\""].concat());
        (RESERVED_KEY.len()..=RESERVED_KEY.len() * 6).contains(&piece.len())
            && matches!(piece[0], b'$' | b'\\')
            && unescaped().is_ok_and(|key| key == RESERVED_KEY)
    };
    let (mut pieces, mut before) = (bytes.split(|byte| *byte == b'"'), &[][..]);
    pieces.any(|piece| {
        spells_it(std::mem::replace(&mut before, piece))
            && piece.trim_ascii_start().starts_with(b":")
    })
}

fn is_too_deep(bytes: &[u8]) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    bytes.iter().any(|byte| {
        match (byte, in_string) {
            _ if escaped => escaped = false,
            (b'\\', true) => escaped = true,
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn nesting_cannot_hide_under_the_parsers_own_key() {
        let deep = "[".repeat(100) + &"]".repeat(100);
        let escaped: String = RESERVED_KEY.bytes().map(|byte| format!("\\u{byte:04x}")).collect();
        for key in [RESERVED_KEY, &RESERVED_KEY.replace('R', "\\u0052"), &escaped] {
            let hidden = format!("[{{\"{key}\" : \"{deep}\"}}]");
            assert!(serde_json::from_str::<Value>(&hidden).unwrap()[0].is_array());
            assert!(matches!(parse::<Value>(hidden.as_bytes()), Err(JsonError::Shape(_))));
        }
        // As words, it is harmless.
        let words = serde_json::json!([RESERVED_KEY, format!("{{\"{RESERVED_KEY}\": 1}}")]);
        assert_eq!(parse::<Value>(words.to_string().as_bytes()).unwrap(), words);
    }

    #[test]
    fn nesting_is_limited_and_brackets_in_strings_do_not_count() {
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse::<Value>(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(matches!(
            parse::<Value>(nested(MAX_DEPTH + 1).as_bytes()),
            Err(JsonError::TooDeep)
        ));
        assert!(parse::<Value>(format!(r#""\"{}""#, "[".repeat(500)).as_bytes()).is_ok());
    }
}
