//! What this crate makes of a stranger's text, for the fuzzer.

use parlor_net::fuzz::{Target, assert_storable, texts};
use serde_json::Value;

use crate::fields::Fields;
use crate::schema::Field;
use crate::view::{markdown, schema_form};

pub const TARGETS: &[Target] = &[
    Target { name: "console-markdown", check: page, seeds: || texts(&[MARKDOWN]) },
    Target { name: "console-form", check: form, seeds: || texts(&[FORM]) },
];

const MARKDOWN: &str = "# a\n<script>\n\n[b](javascript:c) ![*d*](https://a.example/\"e) <i> \
                        <a@a.example>\n\n| f |\n|--:|\n| ~~g~~ |\n\n> 2. `h`\n\n```i\"\nj\n```\n---";

const FORM: &str = r##"{"form": "f.0=1.5&f.1=0&f.2.0=1&f.3=[1]", "schema": {"required": ["a"], "properties": {
    "a": {"type": ["number", "null"], "title": "<script>", "default": 1},
    "b": {"type": "array", "items": {"oneOf": [{"const": 1, "title": "One"}]}},
    "c": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}, "d": {}}}}"##;

/// No element or attribute appears but those that Markdown itself calls for.
fn page(input: &[u8]) -> bool {
    const ELEMENTS: &str =
        "a blockquote br code del div em h3 h4 hr li ol p pre strong table tbody td th thead tr ul";
    const ATTRIBUTES: &str = "class= href= rel= start= target= title=";
    let Ok(text) = str::from_utf8(input) else { return false };
    let html = markdown::render(text).into_string();
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap_or_default()) {
        let (name, attributes) = tag.trim_matches('/').split_once(' ').unwrap_or((tag, ""));
        assert!(is_in(ELEMENTS, name.trim_matches('/')), "<{tag}>");
        let mut pieces = attributes.split('"');
        while let Some(name) = pieces.next().map(str::trim).filter(|name| !name.is_empty()) {
            let value = pieces.next().unwrap_or_default();
            let is_safe = ["http:", "https:", "mailto:"].iter().any(|it| value.starts_with(it));
            assert!(is_in(ATTRIBUTES, name) && (name != "href=" || is_safe), "<{tag}>");
        }
    }
    true
}

/// A question's `schema`, and the `form` that comes back for it.
fn form(input: &[u8]) -> bool {
    let Ok(given) = parlor_net::json::parse::<Value>(input) else { return false };
    let field = Field::of(&given["schema"]);
    assert!(!schema_form::controls(&field, true, true).into_string().contains("<script"));
    let filled = Fields::parse(given["form"].as_str().unwrap_or_default().as_bytes());
    field.answer(&filled).inspect(assert_storable).is_ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_decoders_bear_damage() {
        parlor_net::fuzz::rehearse(super::TARGETS);
    }
}
