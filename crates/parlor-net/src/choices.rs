//! The choices that come with a stranger's question.

use serde::Deserialize;
use serde_json::Value;

const MOST_CHOICES: usize = 1_000;

/// None unless the board would take them. The question can then still be asked, as a free one.
pub fn read(listed: &Value) -> Option<Vec<String>> {
    let choices = Vec::<String>::deserialize(listed).ok()?;
    let has_blank = choices.iter().any(|choice| choice.trim().is_empty());
    ((1..=MOST_CHOICES).contains(&choices.len()) && !has_blank).then_some(choices)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_choices_that_can_be_chosen_are_taken() {
        assert_eq!(super::read(&json!(["ink", "oil"])).unwrap(), ["ink", "oil"]);
        for unusable in [json!([]), json!(["ink", " "]), json!([1]), json!(vec!["ink"; 1_001])] {
            assert_eq!(super::read(&unusable), None);
        }
    }
}
