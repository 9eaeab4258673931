//! Reading text as people save it.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("it is not text in UTF-8, UTF-16 or Windows-1252")]
pub struct NotText;

/// Takes UTF-8 and UTF-16, with or without a byte order mark, and Windows-1252. Every line end
/// becomes `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let (encoding, bytes) = match Encoding::for_bom(bytes) {
        Some((encoding, mark)) => (encoding, &bytes[mark..]),
        None => (guess(bytes), bytes),
    };
    let text =
        encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or(NotText)?;
    let is_binary = |letter: char| matches!(letter, '\0'..='\x06' | '\x0e'..='\x19');
    if text.contains(is_binary) {
        return Err(NotText);
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let zeros =
        |first: usize| bytes.iter().skip(first).step_by(2).filter(|byte| **byte == 0).count();
    // In UTF-16, spaces, digits and Latin letters each have a zero byte, always on the same side.
    match (zeros(0), zeros(1)) {
        (even, odd) if odd > even * 4 && odd * 20 > bytes.len() => UTF_16LE,
        (even, odd) if even > odd * 4 && even * 20 > bytes.len() => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        _ => WINDOWS_1252,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let windows = "café = 1\r\nb = 2";
        let utf16 =
            |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
        let forms: [Vec<u8>; 8] = [
            windows.into(),
            format!("\u{feff}{windows}").into(),
            "café = 1\rb = 2".into(),
            b"caf\xe9 = 1\r\nb = 2".into(),
            utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
            utf16(&format!("\u{feff}{windows}"), u16::to_be_bytes),
            utf16(windows, u16::to_le_bytes),
            utf16(windows, u16::to_be_bytes),
        ];
        for form in forms {
            assert_eq!(decode(&form).unwrap(), "café = 1\nb = 2");
        }
        assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), Err(NotText));
    }
}
