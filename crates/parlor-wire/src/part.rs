use serde::{Deserialize, Deserializer};
use serde_json::Value;

json_types! {
    /// One piece of a message or an artifact. It has exactly one of `text`, `data`, `bytes`, `url`
    /// and `blob`.
    #[non_exhaustive]
    #[serde(try_from = "Fields")]
    #[cfg_attr(feature = "schema", schemars(!try_from))]
    pub struct Part {
        #[serde(flatten)]
        pub content: Content,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub media_type: Option<String>,
        /// A file name as its sender gave it. Do not use it as a path.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub name: Option<String>,
    }

    /// What a part holds. There will never be more kinds, since every reader must know them all.
    #[serde(rename_all = "snake_case")]
    pub enum Content {
        Text(String),
        /// Any JSON.
        Data(Value),
        /// Base64. The hub turns more than 32 KiB into a blob.
        #[cfg_attr(feature = "schema", schemars(with = "String"))]
        #[serde(with = "base64_text")]
        Bytes(Vec<u8>),
        Url(String),
        Blob(Blob),
    }

    /// Bytes that are kept at `/api/v1/blobs/{id}`. Anything else about them belongs to the part.
    pub struct Blob {
        /// The SHA-256 of the bytes, in hex.
        pub id: String,
        pub size: u64,
    }
}

/// A part as it was sent, which may hold too much or too little.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    text: Option<String>,
    #[serde(deserialize_with = "even_if_null")]
    data: Option<Value>,
    bytes: Option<Base64>,
    url: Option<String>,
    blob: Option<Blob>,
    media_type: Option<String>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Base64(#[serde(with = "base64_text")] Vec<u8>);

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl TryFrom<Fields> for Part {
    type Error = &'static str;

    fn try_from(
        Fields { text, data, bytes, url, blob, media_type, name }: Fields,
    ) -> Result<Self, Self::Error> {
        let bytes = bytes.map(|Base64(bytes)| Content::Bytes(bytes));
        let contents = [
            text.map(Content::Text),
            data.map(Content::Data),
            bytes,
            url.map(Content::Url),
            blob.map(Content::Blob),
        ];
        let mut contents = contents.into_iter().flatten();
        match (contents.next(), contents.next()) {
            (Some(content), None) => Ok(Self { content, media_type, name }),
            _ => Err("a part must have exactly one of `text`, `data`, `bytes`, `url` and `blob`"),
        }
    }
}

impl Part {
    pub fn new(content: Content) -> Self {
        Self { content, media_type: None, name: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into()))
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// It holds bytes, inline or as a blob.
    pub fn is_file(&self) -> bool {
        matches!(self.content, Content::Bytes(_) | Content::Blob(_))
    }

    /// A name for the part that is safe as one component of a path.
    pub fn file_name(&self, fallback: &str) -> String {
        let clean = |name: &str| {
            let last = name.rsplit(['/', '\\']).next().unwrap_or_default();
            let mut name = last.replace(char::is_control, "_");
            // Cut from the front, to keep the extension.
            name.drain(..name.ceil_char_boundary(name.len().saturating_sub(200)));
            name.trim_start_matches(['.', '-', ' ']).trim_end().to_owned()
        };
        let names = [self.name.as_deref().unwrap_or_default(), fallback];
        names.into_iter().map(clean).find(|name| !name.is_empty()).unwrap_or("file".to_owned())
    }
}

/// The text parts, one to a line.
pub fn text_of(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
}

mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(|error| de::Error::custom(format!("`bytes` is not base64: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_holds_exactly_one_thing() {
        let read = |json: &str| serde_json::from_str::<Part>(json).map(|part| part.content).ok();
        assert_eq!(read(r#"{"data": null}"#), Some(Content::Data(Value::Null)));
        assert_eq!(read(r#"{"text": "a", "url": "http://b"}"#), None);
        assert_eq!(read(r#"{"name": "a"}"#), None);
    }

    #[test]
    fn a_file_name_is_never_a_path() {
        let name = |given: &str| Part { name: Some(given.into()), ..Part::text("") }.file_name("x");
        assert_eq!(name("../../etc/passwd"), "passwd");
        assert_eq!(name(r"C:\Users\me\été 1.txt"), "été 1.txt");
        assert_eq!(name(".."), "x");
        assert_eq!(name("-rf\n"), "rf_");
        assert_eq!(name(&format!("{}.png", "é".repeat(500))), format!("{}.png", "é".repeat(98)));
    }
}
