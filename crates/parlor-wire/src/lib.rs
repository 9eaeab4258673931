//! The JSON of Parlor's own API and of the worker frames. Internal to Parlor, except for what
//! `parlor-sdk` re-exports.
//!
//! These types are apart from the stored ones, so that either can change alone. Fields and kinds
//! may be added, so a reader ignores those that it does not know. Times are RFC 3339, in UTC.

/// Declares JSON types, which also get a schema when the OpenAPI description is built.
macro_rules! json_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $item
    )*};
}

mod fleet;
pub mod frames;
mod keeping;
mod keys;
mod part;
mod requests;
mod task;

pub use fleet::*;
pub use keeping::*;
pub use keys::*;
pub use part::*;
pub use requests::*;
pub use task::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
