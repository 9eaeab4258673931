//! A card as lines that a person can read, and compare.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Past this, a value is shown whole and not field by field.
const LONGEST_PATH: usize = 200;

/// Each value as JSON, by its path. JSON has no raw line ends, so a card cannot forge a line.
pub type Lines = BTreeMap<String, String>;

pub fn lines(card: &Value) -> Lines {
    let mut lines = Lines::new();
    let fields = card.as_object().into_iter().flatten().filter(|(name, _)| *name != "signatures");
    fields.for_each(|(name, value)| flatten(name.clone(), value, &mut lines));
    lines
}

fn flatten(path: String, value: &Value, lines: &mut Lines) {
    match value {
        _ if path.len() > LONGEST_PATH => drop(lines.insert(path, value.to_string())),
        Value::Object(fields) if !fields.is_empty() => {
            for (name, value) in fields {
                let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric());
                let step = if is_plain { format!(".{name}") } else { format!("[{name:?}]") };
                flatten(format!("{path}{step}"), value, lines);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            // By id where that tells them apart, so that a new skill does not move the others.
            let ids = BTreeSet::from_iter(items.iter().filter_map(|item| item["id"].as_str()));
            for (at, item) in items.iter().enumerate() {
                let step =
                    if ids.len() == items.len() { item["id"].to_string() } else { at.to_string() };
                flatten(format!("{path}[{step}]"), item, lines);
            }
        }
        _ => drop(lines.insert(path, value.to_string())),
    }
}

pub fn between(old: &Lines, new: &Lines) -> String {
    let paths = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let changed = paths.into_iter().filter(|path| old.get(*path) != new.get(*path));
    let sides = |path| {
        let side = move |(mark, lines): (char, &Lines)| {
            Some(format!("{mark} {path}: {}", lines.get::<String>(path)?))
        };
        [('-', old), ('+', new)].into_iter().filter_map(side)
    };
    changed.flat_map(sides).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_changed_is_shown_and_text_stays_on_its_line() {
        let old = json!({"name": "a", "skills": [{"id": "s", "tags": ["x"]}], "signatures": [1]});
        let new = json!({"name": "b\n+ c", "skills": [{"id": "r"}, {"id": "s", "tags": ["x"]}]});
        let shown = between(&lines(&old), &lines(&new));
        assert_eq!(shown, "- name: \"a\"\n+ name: \"b\\n+ c\"\n+ skills[\"r\"].id: \"r\"");
    }

    #[test]
    fn a_repeated_id_hides_nothing() {
        let card =
            |first: &str| json!({"skills": [{"id": "s", "name": first}, {"id": "s", "name": "z"}]});
        assert_ne!(lines(&card("a")), lines(&card("b")));
    }
}
