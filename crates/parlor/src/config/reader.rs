//! Typed values out of a TOML table, each error with its line.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use parlor_board::words::{clip, suggest};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::source::{Error, Source};

type Value<'a> = Spanned<DeValue<'a>>;
pub(super) type Read<T> = Result<Option<T>, Error>;

pub(super) struct Table<'a> {
    pub source: &'a Source,
    /// Such as `agents.critic`; empty at the top.
    path: String,
    span: Range<usize>,
    /// None for a table that was left out.
    entries: Option<&'a DeTable<'a>>,
}

impl<'a> Table<'a> {
    pub fn top(source: &'a Source, entries: &'a DeTable<'a>) -> Self {
        Self { source, path: String::new(), span: 0..0, entries: Some(entries) }
    }

    fn entries(&self) -> impl Iterator<Item = (&'a str, Range<usize>, &'a Value<'a>)> + use<'a> {
        self.entries
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.get_ref().as_ref(), key.span(), value))
    }

    fn get(&self, key: &str) -> Option<&'a Value<'a>> {
        self.entries().find(|(known, ..)| *known == key).map(|(.., value)| value)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn only(&self, known: &[&str]) -> Result<(), Error> {
        let unknown = self
            .entries()
            .filter(|(key, ..)| !known.contains(key))
            .min_by_key(|(_, span, _)| span.start);
        let Some((key, span, _)) = unknown else { return Ok(()) };
        let place = if self.path.is_empty() {
            "at the top".to_owned()
        } else {
            format!("in [{}]", self.path)
        };
        let hint = suggest(key, known.iter().copied()).unwrap_or_default();
        Err(self
            .source
            .error(span, &format!("There is no key `{}` {place}. {hint}", clip(key, 60))))
    }

    /// Points at the key's value or, without one, at the table.
    pub fn error(&self, key: &str, message: &str) -> Error {
        self.source.error(self.get(key).map_or(self.span.clone(), Spanned::span), message)
    }

    pub fn missing(&self, key: &str, example: &str) -> Error {
        self.error(key, &format!("[{}] needs `{key}`, such as `{key} = {example}`", self.path))
    }

    fn mistyped(&self, key: &str, value: &Value<'_>, wanted: &str) -> Error {
        self.source.error(value.span(), &format!("`{key}` must be {wanted}"))
    }

    fn nested(&self, key: &str, value: Option<&'a Value<'a>>) -> Result<Self, Error> {
        let path =
            if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        let entries = |value: &'a Value<'a>| {
            value
                .get_ref()
                .as_table()
                .ok_or_else(|| self.mistyped(key, value, &format!("a table, such as [{path}]")))
        };
        let (entries, span) =
            (value.map(entries).transpose()?, value.map_or(self.span.clone(), Spanned::span));
        Ok(Self { source: self.source, path, span, entries })
    }

    pub fn table(&self, key: &str) -> Result<Self, Error> {
        self.nested(key, self.get(key))
    }

    /// Tables such as `[agents.NAME]`.
    pub fn named_tables(&self, key: &str) -> Result<Vec<(String, Self)>, Error> {
        let outer = self.table(key)?;
        let named = |(name, span, value): (&str, Range<usize>, &'a Value<'a>)| {
            let fits = |letter: char| {
                letter.is_ascii_lowercase() || letter.is_ascii_digit() || "_-".contains(letter)
            };
            if name.len() > 48
                || !name.starts_with(|first: char| first.is_ascii_lowercase())
                || !name.chars().all(fits)
            {
                let rule = "a name is up to 48 small letters, digits, `-` and `_`, and begins with a letter";
                return Err(self
                    .source
                    .error(span, &format!("`{}` cannot be a name: {rule}", clip(name, 60))));
            }
            if !value.get_ref().is_table() {
                return Err(self.source.error(
                    span,
                    &format!("`{name}` belongs in a table with a name, such as [{key}.NAME]"),
                ));
            }
            Ok((name.to_owned(), outer.nested(name, Some(value))?))
        };
        outer.entries().map(named).collect()
    }

    fn parse_value<T>(
        &self,
        key: &str,
        value: &Value<'_>,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, Error> {
        let text =
            value.get_ref().as_str().ok_or_else(|| self.mistyped(key, value, "text, in quotes"))?;
        self.source
            .expand(text)
            .and_then(|text| parse(&text))
            .map_err(|why| self.source.error(value.span(), &why))
    }

    pub fn parsed<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T, String>) -> Read<T> {
        self.get(key).map(|value| self.parse_value(key, value, parse)).transpose()
    }

    pub fn text(&self, key: &str) -> Read<String> {
        self.parsed(key, |text| Ok(text.to_owned()))
    }

    fn items(&self, key: &str) -> Read<&'a [Value<'a>]> {
        let items = |value: &'a Value<'a>| match value.get_ref() {
            DeValue::Array(items) => Ok(&items[..]),
            _ => Err(self.mistyped(key, value, "a list, such as [\"a\", \"b\"]")),
        };
        self.get(key).map(items).transpose()
    }

    pub fn list<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T, String>) -> Read<Vec<T>> {
        self.items(key)?
            .map(|items| items.iter().map(|item| self.parse_value(key, item, &parse)).collect())
            .transpose()
    }

    pub fn texts(&self, key: &str) -> Read<Vec<String>> {
        self.list(key, |text| Ok(text.to_owned()))
    }

    /// A list whose items are each a table, or text that is short for one.
    pub fn tables_or_texts<T>(
        &self,
        key: &str,
        table: impl Fn(&Self) -> Result<T, Error>,
        text: impl Fn(&str) -> T,
    ) -> Result<Vec<T>, Error> {
        let read = |item: &'a Value<'a>| match item.get_ref() {
            DeValue::Table(_) => table(&self.nested(key, Some(item))?),
            _ => self.parse_value(key, item, |given| Ok(text(given))),
        };
        self.items(key)?.unwrap_or_default().iter().map(read).collect()
    }

    /// A table of text, with keys of the user's own.
    pub fn map(&self, key: &str) -> Result<BTreeMap<String, String>, Error> {
        let table = self.table(key)?;
        table
            .entries()
            .map(|(name, ..)| Ok((name.to_owned(), table.text(name)?.unwrap_or_default())))
            .collect()
    }

    /// The whole table, for another program to read.
    pub fn json(&self) -> Result<serde_json::Value, Error> {
        let field = |(key, _, value)| Ok((str::to_owned(key), self.json_of(key, value)?));
        // A model writes an answer's fields in the order of its schema's.
        let mut entries: Vec<_> = self.entries().collect();
        entries.sort_by_key(|(_, span, _)| span.start);
        entries.into_iter().map(field).collect::<Result<serde_json::Map<_, _>, _>>().map(Into::into)
    }

    fn json_of(&self, key: &str, value: &'a Value<'a>) -> Result<serde_json::Value, Error> {
        let number = match value.get_ref() {
            DeValue::String(_) => return self.parse_value(key, value, |text| Ok(text.into())),
            DeValue::Boolean(flag) => return Ok((*flag).into()),
            DeValue::Array(items) => return items.iter().map(|it| self.json_of(key, it)).collect(),
            DeValue::Table(_) => return self.nested(key, Some(value))?.json(),
            DeValue::Integer(it) => {
                i64::from_str_radix(it.as_str(), it.radix()).ok().map(Into::into)
            }
            DeValue::Float(it) => it.as_str().parse().ok().and_then(serde_json::Number::from_f64),
            DeValue::Datetime(_) => None,
        };
        number
            .map(Into::into)
            .ok_or_else(|| self.mistyped(key, value, "a value that JSON can hold"))
    }

    pub fn flag(&self, key: &str) -> Read<bool> {
        let flag = |value: &Value<'_>| {
            value
                .get_ref()
                .as_bool()
                .ok_or_else(|| self.mistyped(key, value, "true or false, with no quotes"))
        };
        self.get(key).map(flag).transpose()
    }

    /// It is within the range that its key declares.
    pub fn number(&self, key: &str) -> Read<u64> {
        self.number_within(key, 0..=u64::MAX)
    }

    pub fn number_within(&self, key: &str, range: RangeInclusive<u64>) -> Read<u64> {
        let number = |value: &Value<'_>| {
            let whole = value
                .get_ref()
                .as_integer()
                .and_then(|whole| u64::from_str_radix(whole.as_str(), whole.radix()).ok());
            let most = if *range.end() == u64::MAX {
                String::new()
            } else {
                format!(" to {}", range.end())
            };
            let wanted = format!("a whole number from {}{most}, with no quotes", range.start());
            whole
                .filter(|whole| range.contains(whole))
                .ok_or_else(|| self.mistyped(key, value, &wanted))
        };
        self.get(key).map(number).transpose()
    }

    /// An amount of money, in millionths.
    pub fn cost(&self, key: &str) -> Read<u64> {
        let cost = |value: &Value<'_>| {
            let amount = match value.get_ref() {
                DeValue::Float(amount) => amount.as_str().parse::<f64>().ok(),
                DeValue::Integer(amount) => amount.as_str().parse().ok(),
                _ => None,
            };
            let millionths =
                amount.filter(|amount| *amount >= 0.0).map(|amount| (amount * 1e6).round() as u64);
            millionths.ok_or_else(|| self.mistyped(key, value, "an amount, such as 2.50"))
        };
        self.get(key).map(cost).transpose()
    }

    /// A bare number is the usual slip where a unit is needed.
    fn expect_unit(&self, key: &str, what: &str, example: &str) -> Result<(), Error> {
        let wanted = format!("a {what} with its unit, in quotes, such as \"{example}\"");
        let bare = self.get(key).filter(|value| !value.get_ref().is_str());
        bare.map_or(Ok(()), |value| Err(self.mistyped(key, value, &wanted)))
    }

    pub fn size(&self, key: &str) -> Read<usize> {
        self.expect_unit(key, "size", "16MiB")?;
        self.parsed(key, super::values::size)
    }

    pub fn duration(&self, key: &str, least: Duration) -> Read<Duration> {
        self.expect_unit(key, "duration", "30s")?;
        self.parsed(key, |text| match parlor_hub::time::duration(text)? {
            duration if duration < least => {
                Err(format!("`{key}` must be at least {}", humantime::format_duration(least)))
            }
            duration => Ok(duration.min(Duration::from_secs(100 * 365 * 86_400))),
        })
    }
}
