//! Deciding a replay without the commit loop.

use std::collections::HashMap;

use parlor_board::{Command, Context, Halt, Key, Lookup, Outcome, Record, Records, decide};

use crate::{Hub, time};

#[derive(Default)]
struct Read(HashMap<Key, Option<Record>>);

impl Records for Read {
    fn get(&self, key: &Key) -> Lookup<'_> {
        match self.0.get(key) {
            Some(Some(record)) => Lookup::Found(record),
            Some(None) => Lookup::Absent,
            None => Lookup::NotLoaded,
        }
    }
}

impl Hub {
    /// The outcome of a command that changes nothing, which then need not wait behind others'
    /// writes. None if it must be committed after all.
    pub(crate) async fn recall(&self, command: &Command) -> Option<Outcome> {
        let (fleet, mut read) = (self.fleet(), Read::default());
        // On a shared board, the reads would take longer than the commit.
        if fleet.rules.node.is_some() {
            return None;
        }
        loop {
            let (rules, now) = (&fleet.rules, time::now());
            let decided =
                decide(Context { records: &read, rules, now, random: &mut || 0 }, command);
            match decided {
                Ok(decision) => return decision.writes.is_empty().then_some(decision.outcome),
                Err(Halt::Refused(_)) => return None,
                Err(Halt::Load(keys)) => {
                    let found = self.0.reader.get(keys.clone()).await.ok()?;
                    read.0.extend(keys.into_iter().zip(found));
                }
            }
        }
    }
}
