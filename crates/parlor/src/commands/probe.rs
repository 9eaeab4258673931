//! `probe`: what a stranger speaks, and what it gets wrong. It needs no hub.

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use parlor_net::outbound::Remote;
use parlor_net::probe::Findings;
use serde_json::{Value, json};

use crate::args::Probe;
use crate::exit::{Outcome, Status};
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Tone, print_json};

/// The error is a clause on why the address does not speak that protocol.
type Probing<'a> = LocalBoxFuture<'a, Result<Findings, String>>;
/// Takes the text to send, if a task is to be started.
type Prober = for<'a> fn(&'a Remote, Option<&'a str>) -> Probing<'a>;

const PROBES: &[(&str, Prober)] = &[
    ("A2A", |remote, send| parlor_a2a::probe(remote, send).boxed_local()),
    ("MCP", |remote, send| parlor_mcp::probe(remote, send).boxed_local()),
    ("NLIP", |remote, send| parlor_nlip::probe(remote, send).boxed_local()),
];

pub async fn probe(args: Probe) -> Outcome {
    let remote = args.reach.remote(&args.url)?;
    let found =
        join_all(PROBES.iter().map(|(_, probe)| probe(&remote, args.send.as_deref()))).await;
    let found: Vec<_> = PROBES.iter().map(|(name, _)| *name).zip(found).collect();
    if args.format.json {
        print_json(&Value::from_iter(found.iter().map(|(name, found)| as_json(name, found))))?;
    } else {
        let mut page = Page::new(Out);
        found.iter().for_each(|(name, found)| show(&mut page, name, found));
        page.print()?;
    }
    let spoken: Vec<&Findings> = found.iter().flat_map(|(_, found)| found).collect();
    let is_sound = !spoken.is_empty() && spoken.iter().all(|found| found.faults.is_empty());
    Ok(if is_sound { Status::DONE } else { Status::FAILED })
}

fn as_json(name: &str, found: &Result<Findings, String>) -> Value {
    let protocol = name.to_lowercase();
    match found {
        Ok(Findings { facts, faults, warnings }) => json!({
            "protocol": protocol, "spoken": true, "facts": facts, "faults": faults, "warnings": warnings,
        }),
        Err(why) => json!({"protocol": protocol, "spoken": false, "why": why}),
    }
}

fn show(page: &mut Page, name: &str, found: &Result<Findings, String>) {
    let Findings { facts, faults, warnings } = match found {
        Ok(findings) => findings,
        Err(why) => {
            page.say(Tone::Faint.of(format!("{name}: no, {why}")).flatten());
            return;
        }
    };
    page.row(Tone::Strong.of(format!("{name}: yes")));
    let names = facts.iter().map(|fact| fact.name.len());
    let width = names.chain(["Warning".len()]).max().unwrap_or(0) + 4;
    let facts = facts.iter().map(|fact| (Tone::Faint, fact.name.as_str(), &fact.value));
    let faults = faults.iter().map(|text| (Tone::Bad, "Fault", text));
    let warnings = warnings.iter().map(|text| (Tone::Alert, "Warning", text));
    for (tone, label, text) in facts.chain(faults).chain(warnings) {
        page.item(tone.of(format!("  {label}")).pad(width), Line::from(text.as_str()).flatten());
    }
}
