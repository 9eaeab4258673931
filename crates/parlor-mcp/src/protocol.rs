//! The protocol's versions and reserved names.

use serde_json::{Value, json};

pub const MODERN: &str = "2026-07-28";
/// Newest first. The last differs from the next only in its HTTP transport, which is not spoken.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// What a request that names no version is taken to speak.
pub const UNSTATED: &str = LEGACY[2];

pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const TASKS: &str = "io.modelcontextprotocol/tasks";
/// The same in `_meta` as in a header.
pub const TRACE: &str = "traceparent";

pub fn legacy(version: &str) -> Option<&'static str> {
    LEGACY.into_iter().find(|known| *known == version)
}

pub fn versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

pub fn implementation() -> Value {
    json!({"name": "parlor", "version": env!("CARGO_PKG_VERSION")})
}
