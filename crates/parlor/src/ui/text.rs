//! Keeps other people's text from steering the terminal.

/// Whether a terminal would obey the character, or reorder the text around it.
pub fn is_unsafe(letter: char) -> bool {
    let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || letter.is_control() && !matches!(letter, '\n' | '\t')
}

/// Drops colour codes, which logs are full of, and shows any other unsafe character as `�`.
pub fn harmless(mut text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    while let Some(letter) = text.chars().next() {
        if let Some(rest) = after_colour_code(text) {
            text = rest;
            continue;
        }
        text = &text[letter.len_utf8()..];
        match letter {
            '\r' if text.starts_with('\n') => {}
            '\r' => clean.push('\n'),
            _ if is_unsafe(letter) => clean.push(char::REPLACEMENT_CHARACTER),
            _ => clean.push(letter),
        }
    }
    clean
}

fn after_colour_code(text: &str) -> Option<&str> {
    let is_parameter = |letter: char| letter.is_ascii_digit() || letter == ';';
    text.strip_prefix("\x1b[")?.trim_start_matches(is_parameter).strip_prefix('m')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_obeys_is_left() {
        assert_eq!(harmless("\x1b[1;31mred\x1b[0m\tok\r\nnext\rlast"), "red\tok\nnext\nlast");
        assert_eq!(harmless("\x1b[2J\x1b]0;x\x07\u{9b}\u{202e}\x7f"), "�[2J�]0;x����");
        assert_eq!(harmless("\x1b\x1b[m[2J"), "�[2J");
        assert_eq!(harmless("שלום 👩‍💻"), "שלום 👩‍💻");
    }
}
