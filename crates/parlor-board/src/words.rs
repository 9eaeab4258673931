//! Small pieces of wording that every message shares.

use std::time::Duration;

/// The candidate that `given` is most likely a misspelling of.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Anything longer is no misspelling, and the distance is quadratic.
    let given = given.chars().take(64).collect::<String>().to_lowercase();
    let likeness = |name: &str| {
        let bonus = if name.starts_with(&given) || given.starts_with(name) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&given, name) + bonus
    };
    candidates
        .into_iter()
        .map(|name| (likeness(name), name))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Advice for an unknown name: the nearest spelling, or else the valid ones.
pub fn suggest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let names: Vec<&str> = candidates.into_iter().collect();
    match nearest(given, names.iter().copied()) {
        Some(name) => Some(format!("Did you mean `{name}`?")),
        None if names.is_empty() => None,
        None => Some(format!("Choose from: {}.", clip(&names.join(", "), 400))),
    }
}

/// At most `chars` characters of `text`, with a mark where it was cut.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The start of `text` on one line.
pub fn headline(text: &str, chars: usize) -> String {
    let start: String = text.trim_start().chars().take(chars * 4).collect();
    clip(&start.split_whitespace().collect::<Vec<_>>().join(" "), chars)
}

/// "1 task", "2 tasks".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A length of time in its largest fitting unit, such as "3 hours".
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{} ms", duration.subsec_millis()),
        seconds @ ..120 => count(seconds, "second"),
        seconds @ ..7_200 => count(seconds / 60, "minute"),
        seconds @ ..172_800 => count(seconds / 3_600, "hour"),
        seconds => count(seconds / 86_400, "day"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_the_nearest_spelling_or_lists_the_choices() {
        let names = ["summarizer", "critic"];
        assert_eq!(suggest("Summariser", names).unwrap(), "Did you mean `summarizer`?");
        assert_eq!(suggest("sum", names).unwrap(), "Did you mean `summarizer`?");
        assert_eq!(suggest("zzz", names).unwrap(), "Choose from: summarizer, critic.");
        assert_eq!(suggest("zzz", []), None);
    }

    #[test]
    fn cuts_between_characters() {
        assert_eq!(clip("héllo", 2), "hé…");
        assert_eq!(clip("hé", 2), "hé");
        assert_eq!(headline("\n a\r\n  b c", 3), "a b…");
    }
}
