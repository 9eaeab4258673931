//! Spans as OTLP's protobuf. The numbers are the fields of `trace.proto` and `common.proto`.

use parlor_hub::board::{Timestamp, Trace};

pub(super) struct Span {
    pub own: Trace,
    pub parent: Option<u64>,
    pub name: String,
    pub kind: Kind,
    pub start: Timestamp,
    pub end: Timestamp,
    pub attributes: Vec<(&'static str, Attribute)>,
    /// Set if it failed, though there may be nothing to say.
    pub error: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Internal = 1,
    Server = 2,
    Client = 3,
}

pub(super) enum Attribute {
    Text(String),
    Count(u64),
    Amount(f64),
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Span {
    #[must_use]
    pub fn with(mut self, key: &'static str, value: impl Into<Attribute>) -> Self {
        self.attributes.push((key, value.into()));
        self
    }

    #[must_use]
    pub fn with_some(self, key: &'static str, value: Option<impl Into<Attribute>>) -> Self {
        value.into_iter().fold(self, |span, value| span.with(key, value))
    }

    fn encode(&self) -> Message {
        const STATUS_ERROR: u64 = 2;
        let nanos = |time: Timestamp| (time.0.max(0) as u64).saturating_mul(1_000_000);
        let mut span = Message::default()
            .bytes(1, self.own.id.to_be_bytes())
            .bytes(2, self.own.span.to_be_bytes())
            .bytes(5, &self.name)
            .number(6, self.kind as u64)
            .fixed(7, nanos(self.start))
            .fixed(8, nanos(self.end.max(self.start)))
            .attributes(9, &self.attributes);
        if let Some(parent) = self.parent {
            span = span.bytes(4, parent.to_be_bytes());
        }
        if let Some(words) = &self.error {
            span = span.bytes(15, Message::default().bytes(2, words).number(3, STATUS_ERROR));
        }
        span
    }
}

/// An `ExportTraceServiceRequest`.
pub(super) fn request(service: &str, spans: &[Span]) -> Vec<u8> {
    let version = env!("CARGO_PKG_VERSION");
    let about = [("service.name", service.into()), ("service.version", version.into())];
    let scope =
        Message::default().bytes(1, Message::default().bytes(1, "parlor").bytes(2, version));
    let scoped = spans.iter().fold(scope, |scope, span| scope.bytes(2, span.encode()));
    let resource = Message::default().bytes(1, Message::default().attributes(1, &about));
    Message::default().bytes(1, resource.bytes(2, scoped)).0
}

#[derive(Default)]
struct Message(Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn number(self, field: u64, value: u64) -> Self {
        self.varint(field << 3).varint(value)
    }

    fn fixed(self, field: u64, value: u64) -> Self {
        self.varint(field << 3 | 1).raw(&value.to_le_bytes())
    }

    fn bytes(self, field: u64, value: impl AsRef<[u8]>) -> Self {
        self.varint(field << 3 | 2).varint(value.as_ref().len() as u64).raw(value.as_ref())
    }

    fn attributes(self, field: u64, attributes: &[(&str, Attribute)]) -> Self {
        attributes.iter().fold(self, |message, (key, value)| {
            let value = match value {
                Attribute::Text(text) => Self::default().bytes(1, text),
                Attribute::Count(count) => Self::default().number(3, *count),
                Attribute::Amount(amount) => Self::default().fixed(4, amount.to_bits()),
            };
            message.bytes(field, Self::default().bytes(1, key).bytes(2, value))
        })
    }
}
