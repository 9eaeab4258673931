//! Holds a file to the declared keys and their shapes.

use std::time::Duration;

use super::keys::{Key, Shape, Variant};
use super::reader::Table;
use super::{Error, values};

pub(super) fn vet(table: &Table<'_>, keys: &[Key]) -> Result<(), Error> {
    all(table, &keys.iter().collect::<Vec<_>>())
}

fn all(table: &Table<'_>, keys: &[&Key]) -> Result<(), Error> {
    table.only(&keys.iter().map(|key| key.name).collect::<Vec<_>>())?;
    keys.iter().filter(|key| table.has(key.name)).try_for_each(|key| one(table, key))
}

fn one(table: &Table<'_>, Key { name, shape, .. }: &Key) -> Result<(), Error> {
    match shape {
        Shape::Text => table.text(name).map(drop),
        Shape::Texts => table.texts(name).map(drop),
        Shape::Flag => table.flag(name).map(drop),
        Shape::Whole(range) => table.number_within(name, range.clone()).map(drop),
        Shape::Amount => table.cost(name).map(drop),
        Shape::Span => table.duration(name, Duration::ZERO).map(drop),
        Shape::Size => table.size(name).map(drop),
        Shape::Choice(what, known) => {
            table.parsed(name, |given| values::one_of(what, given, known)).map(drop)
        }
        Shape::Choices(what, known) => {
            table.list(name, |given| values::one_of(what, given, known)).map(drop)
        }
        Shape::Map => table.map(name).map(drop),
        Shape::Json => table.table(name)?.json().map(drop),
        Shape::JsonOrPath => match table.table(name) {
            Ok(inline) => inline.json().map(drop),
            Err(_) => table.text(name).map(drop),
        },
        Shape::Keys(keys) => vet(&table.table(name)?, keys),
        Shape::TextsOrKeys(keys) => {
            table.tables_or_texts(name, |item| vet(item, keys), |_| ()).map(drop)
        }
        Shape::Named(keys) => {
            table.named_tables(name)?.iter().try_for_each(|(_, named)| vet(named, keys))
        }
        Shape::Kinds(common, kinds) => {
            table.named_tables(name)?.iter().try_for_each(|(_, named)| kinded(named, common, kinds))
        }
    }
}

fn kinded(table: &Table<'_>, common: &[Key], kinds: &[Variant]) -> Result<(), Error> {
    let names: Vec<&str> = kinds.iter().map(|kind| kind.name).collect();
    let given = table.parsed("kind", |kind| values::one_of("kind", kind, &names))?;
    let possible = kinds.iter().filter(|kind| given.as_ref().is_none_or(|it| it == kind.name));
    let keys: Vec<&Key> = common.iter().chain(possible.flat_map(|kind| &kind.keys)).collect();
    match given {
        Some(_) => all(table, &keys),
        // `kind` may be there but misspelt. If not, the table's reader asks for it.
        None => table.only(&keys.iter().map(|key| key.name).collect::<Vec<_>>()),
    }
}
