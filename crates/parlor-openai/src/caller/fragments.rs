//! Putting tool calls together from the fragments of a stream.
//!
//! Neither `index` nor `id` can be trusted: each may be missing, constant, or repeated.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Call, filled};

/// Each fragment looks through the calls before it.
const MOST_CALLS: usize = 1_000;

#[derive(Default)]
pub(super) struct Calls(Vec<(Option<u64>, Call)>);

impl Calls {
    pub fn take(&mut self, fragment: &Value) {
        let (index, id) = (fragment["index"].as_u64(), filled(&fragment["id"]));
        let name = filled(&fragment["function"]["name"]);
        let arguments = arguments(&fragment["function"]["arguments"]);
        let at_index = |(known, _): &(Option<u64>, Call)| index.is_none() || *known == index;
        let by_id = self.0.iter().rposition(|it| at_index(it) && id == Some(&it.1.id));
        let goes_on = |at: &usize| {
            let call = &self.0[*at].1;
            let is_other_id = id.is_some() && by_id.is_none() && !call.id.is_empty();
            match name.filter(|_| !call.name.is_empty()) {
                Some(name) if name != call.name || is_other_id => false,
                // Some repeat the id and the name in every fragment, even an empty last one.
                Some(_) => by_id.is_some() && arguments.is_empty() || !is_complete(call),
                None => !(is_other_id && is_complete(call)),
            }
        };
        let at = match by_id.or_else(|| self.0.iter().rposition(at_index)).filter(goes_on) {
            Some(at) => at,
            None if self.0.len() == MOST_CALLS => return,
            None => {
                self.0.push((index, Call::default()));
                self.0.len() - 1
            }
        };
        let call = &mut self.0[at].1;
        for (known, given) in [(&mut call.id, id), (&mut call.name, name)] {
            known.extend(given.filter(|_| known.is_empty()));
        }
        call.arguments.push_str(&arguments);
        if fragment["extra_content"].is_object() {
            call.echo = fragment["extra_content"].clone();
        }
    }

    pub fn finish(self) -> Vec<Call> {
        let calls = self.0.into_iter().map(|(_, call)| call);
        with_ids(calls.filter(|call| !call.name.is_empty() || !call.arguments.is_empty()))
    }
}

pub(super) fn arguments(given: &Value) -> String {
    match given {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Gives each call an id of its own, and a name that can be sent back.
pub(super) fn with_ids(calls: impl Iterator<Item = Call>) -> Vec<Call> {
    let mut seen = HashSet::new();
    let mend = |mut call: Call| {
        if call.id.is_empty() || !seen.insert(call.id.clone()) {
            // Nine letters and digits, the only form that Mistral takes.
            call.id = format!("c{:08x}", rand::random::<u32>());
        }
        if call.name.is_empty() {
            call.name = "unnamed".to_owned();
        }
        call
    };
    calls.map(mend).collect()
}

fn is_complete(call: &Call) -> bool {
    call.arguments.trim_end().ends_with('}')
        && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
}
