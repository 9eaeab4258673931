//! What a server sends, as parts.

use parlor_hub::board::words::clip;
use parlor_wire::{Content, Part};
use percent_encoding::percent_decode_str;
use serde_json::Value;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The structured result is left out where text repeats it.
pub fn of_tool_result(result: &Value) -> Vec<Part> {
    let mut parts: Vec<Part> = items(&result["content"]).map(of_block).collect();
    let data = &result["structuredContent"];
    if !data.is_null() && parts.iter().all(|part| part.as_text().is_none()) {
        parts.insert(0, Part::new(Content::Data(data.clone())));
    }
    parts
}

pub fn of_prompt(result: &Value) -> Vec<Part> {
    items(&result["messages"]).map(|message| of_block(&message["content"])).collect()
}

pub fn of_resource(result: &Value) -> Vec<Part> {
    items(&result["contents"]).map(of_contents).collect()
}

fn of_block(block: &Value) -> Part {
    match (block["type"].as_str(), block["text"].as_str(), block["uri"].as_str()) {
        (Some("text"), Some(text), _) => Part::text(text),
        (Some("image" | "audio"), ..) => file(block, "data"),
        (Some("resource"), ..) => of_contents(&block["resource"]),
        (Some("resource_link"), _, Some(uri)) => described(Content::Url(uri.to_owned()), block),
        _ => left_out(&format!("content of type {}", clip(&block["type"].to_string(), 60))),
    }
}

fn of_contents(contents: &Value) -> Part {
    contents["text"].as_str().map_or_else(|| file(contents, "blob"), Part::text)
}

fn file(holder: &Value, field: &str) -> Part {
    match holder[field].as_str().and_then(parlor_net::base64::decode) {
        Some(bytes) => described(Content::Bytes(bytes), holder),
        None => left_out("a file that is not base64"),
    }
}

fn described(content: Content, holder: &Value) -> Part {
    let last_segment = || {
        let segment = holder["uri"].as_str()?.split(['?', '#']).next()?.rsplit('/').next()?;
        (!segment.is_empty()).then(|| clip(&percent_decode_str(segment).decode_utf8_lossy(), 200))
    };
    let mut part = Part::new(content);
    part.media_type = holder["mimeType"].as_str().map(|media| clip(media, 200));
    part.name = holder["name"].as_str().map(|name| clip(name, 200)).or_else(last_segment);
    part
}

fn left_out(what: &str) -> Part {
    Part::text(format!("[The server sent {what}, which is left out.]"))
}
