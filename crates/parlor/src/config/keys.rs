//! How a table declares its keys.
//!
//! A file is vetted against these declarations before anything is read from it, and the JSON Schema
//! is made from the same ones, so the two cannot disagree. A key's comment is what users read.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::Error;
use super::reader::Table;

pub(super) struct Key {
    pub name: &'static str,
    pub about: &'static str,
    pub shape: Shape,
    pub left_out: LeftOut,
}

pub(super) enum Shape {
    Text,
    Texts,
    Flag,
    Whole(RangeInclusive<u64>),
    /// Of money.
    Amount,
    /// Of time.
    Span,
    Size,
    /// What one of them is called, and all of them.
    Choice(&'static str, Vec<&'static str>),
    Choices(&'static str, Vec<&'static str>),
    /// A table of text, with keys of the user's own.
    Map,
    /// A table for another program to read.
    Json,
    JsonOrPath,
    Keys(Vec<Key>),
    /// A list of tables, in which text is short for one.
    TextsOrKeys(Vec<Key>),
    /// Tables such as `[models.NAME]`.
    Named(Vec<Key>),
    /// Named tables with these common keys, and those of their `kind`.
    Kinds(Vec<Key>, Vec<Variant>),
}

pub(super) struct Variant {
    pub name: &'static str,
    pub about: &'static str,
    pub keys: Vec<Key>,
}

/// A `kind` of table, which is read as a `T`.
pub(super) struct Spec<T> {
    pub name: &'static str,
    pub about: &'static str,
    pub keys: fn() -> Vec<Key>,
    /// Takes its own table, and one that it may refer to.
    pub read: fn(&Table<'_>, &Table<'_>) -> Result<T, Error>,
}

impl<T> Spec<T> {
    pub fn variant(&self) -> Variant {
        Variant { name: self.name, about: self.about, keys: (self.keys)() }
    }
}

/// What the table's reader does without the key.
#[derive(PartialEq)]
pub(super) enum LeftOut {
    Unset,
    Required,
    Means(Value),
}

impl From<&str> for LeftOut {
    fn from(text: &str) -> Self {
        Self::Means(text.into())
    }
}

impl From<bool> for LeftOut {
    fn from(flag: bool) -> Self {
        Self::Means(flag.into())
    }
}

impl From<i32> for LeftOut {
    fn from(number: i32) -> Self {
        Self::Means(number.into())
    }
}

impl Key {
    pub fn new(name: &'static str, about: &'static str, shape: Shape) -> Self {
        Self { name, about: about.trim(), shape, left_out: LeftOut::Unset }
    }

    pub fn left_out(self, left_out: impl Into<LeftOut>) -> Self {
        Self { left_out: left_out.into(), ..self }
    }
}

/// Gives a `Vec<Key>`. Each is a comment and then `name: Shape`, with `=> DEFAULT` or `=> Required`
/// if it has one. At the end, `..keys` takes in others.
macro_rules! declare {
    (
        $($(#[doc = $about:literal])+ $name:ident: $shape:expr $(=> $left_out:expr)?,)*
        $(..$others:expr,)*
    ) => {{
        #[allow(unused_imports, reason = "not every table has a required key")]
        use $crate::config::keys::{Key, LeftOut::Required, Shape::*};
        let own = vec![
            $(Key::new(stringify!($name), concat!($($about),+), $shape)$(.left_out($left_out))?),*
        ];
        [own, $($others),*].into_iter().flatten().collect::<Vec<Key>>()
    }};
}
pub(super) use declare;
