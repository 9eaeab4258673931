//! Numbers, times and names as people read them.

use maud::{Markup, html};
use parlor_hub::board::Timestamp;
use parlor_wire::{Actor, Task};

pub fn millis(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().map_or(0, jiff::Timestamp::as_millisecond)
}

/// "340 ms", "2.5 s", "4m 10s", "3h 5m", "2d 4h".
pub fn duration(millis: i64) -> String {
    let two = |seconds: i64, large: (i64, &str), small: (i64, &str)| match (
        seconds / large.0,
        seconds % large.0 / small.0,
    ) {
        (whole, 0) => format!("{whole}{}", large.1),
        (whole, rest) => format!("{whole}{} {rest}{}", large.1, small.1),
    };
    match millis.max(0) / 1_000 {
        0 => format!("{}ms", millis.max(0)),
        ..10 => format!("{}s", (millis / 100) as f64 / 10.0),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => two(seconds, (60, "m"), (1, "s")),
        seconds @ ..86_400 => two(seconds, (3_600, "h"), (60, "m")),
        seconds => two(seconds, (86_400, "d"), (3_600, "h")),
    }
}

/// In its largest unit alone.
pub fn rough(millis: i64) -> String {
    match millis.max(0) / 1_000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// "5m ago" or "in 2h". The script adds the local time as a tooltip.
pub fn when(time: &str, now: Timestamp) -> Markup {
    html! {
        time datetime=(time) {
            @match now.0 - millis(time) {
                ago @ 5_000.. => { (rough(ago)) " ago" }
                -999..5_000 => "just now",
                ago => { "in " (duration(-ago)) }
            }
        }
    }
}

/// How long the task took, or has taken so far.
pub fn lifetime(task: &Task, now: Timestamp) -> String {
    let end = if task.state.has_ended() { millis(&task.since) } else { now.0 };
    duration(end - millis(&task.created_at))
}

/// "12,345".
pub fn number(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1_000), number % 1_000),
    }
}

/// "950", "12.3k", "4.1M".
pub fn compact(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        1_000..1_000_000 => format!("{}k", (number / 100) as f64 / 10.0),
        _ => format!("{}M", (number / 100_000) as f64 / 10.0),
    }
}

/// With no sign, since the currency is the operator's own.
pub fn cost(cost: f64) -> String {
    if cost > 0.0 && cost < 0.1 { format!("{cost:.4}") } else { format!("{cost:.2}") }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} bytes"),
        _ => compact(bytes).replace('k', " kB").replace('M', " MB"),
    }
}

pub fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

pub fn title(task: &Task) -> String {
    visible(if task.title.is_empty() { "Untitled" } else { &task.title })
}

/// "ada via a2a". The ways that operators usually come in go without saying.
pub fn who(actor: &Actor) -> String {
    match actor.via.as_deref() {
        None | Some("api" | "console") => actor.name.clone(),
        Some(via) => format!("{} via {via}", actor.name),
    }
}

/// "no_worker" as "No worker".
pub fn sentence_case(name: &str) -> String {
    let mut letters = name.chars().map(|letter| if letter == '_' { ' ' } else { letter });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The hub's own sentences, with what they put in backticks as code.
pub fn prose(text: &str) -> Markup {
    let text = visible(text);
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced {
            @for (at, piece) in text.split('`').enumerate() {
                @if at.is_multiple_of(2) { (piece) } @else { code { (piece) } }
            }
        } @else { (text) }
    }
}

/// Shows the characters that would reorder or hide text, in place of obeying them.
pub fn visible(text: &str) -> String {
    let hides = |letter: char| {
        matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            || (letter.is_control() && !matches!(letter, '\n' | '\r' | '\t'))
    };
    text.replace(hides, "\u{fffd}")
}

/// A length on an SVG's axis.
pub fn percent(fraction: f64) -> String {
    format!("{:.2}%", fraction * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_times_are_short() {
        let times = [-5, 340, 2_540, 59_999, 250_000, 7_200_000, 190_000_000].map(duration);
        assert_eq!(times, ["0ms", "340ms", "2.5s", "59s", "4m 10s", "2h", "2d 4h"]);
        assert_eq!([999, 12_345, 4_000_000].map(compact), ["999", "12.3k", "4M"]);
        assert_eq!(number(1_002_030), "1,002,030");
    }
}
