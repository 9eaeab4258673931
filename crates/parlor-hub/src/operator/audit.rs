//! Writing and reading the audit trail.

use parlor_board::words::clip;
use parlor_board::{By, Command, Deed, NoteChange, Refusal, RefusalKind, Timestamp};
use parlor_wire::{AuditEntry, AuditFilter, AuditPage};
use serde::Deserialize;

use super::{Operator, PAGE};
use crate::{Hub, refusal, show, time};

/// The most lines that one request looks through.
const STRIDE: usize = 20 * PAGE;

impl Hub {
    /// Makes the changes, and records who made them, in one commit. `subject` is a name: never a
    /// secret, or anything that a caller wrote.
    pub async fn audit(
        &self,
        by: &By,
        action: &str,
        subject: &str,
        changes: Vec<NoteChange>,
    ) -> Result<(), Refusal> {
        let (by, action, subject) = (by.clone(), action.to_owned(), subject.to_owned());
        self.decide(Command::Audit { by, action, subject, changes }).await.map(drop)
    }
}

impl Operator {
    pub async fn audit(
        &self,
        action: &str,
        subject: &str,
        changes: Vec<NoteChange>,
    ) -> Result<(), Refusal> {
        self.hub.audit(&self.by, action, subject, changes).await
    }

    /// Newest first. A page may be short, or empty, and still have a `next`.
    pub async fn audit_trail(&self, filter: &AuditFilter) -> Result<AuditPage, Refusal> {
        let since = filter.since.as_deref().map(|since| time::ago("since", since)).transpose()?;
        let limit = filter.limit.map_or(100, |limit| limit as usize).clamp(1, PAGE);
        let mut cursor = filter.cursor.clone().unwrap_or_default();
        if cursor.len() > 64 || !cursor.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let words = format!("`{}` is not a cursor that the hub gave.", clip(&cursor, 60));
            return Err(RefusalKind::Invalid.because(words));
        }
        let mut entries = Vec::new();
        for _ in 0..STRIDE / PAGE {
            let after = format!("{}{cursor}", Deed::PREFIX);
            let page = self.hub.0.reader.notes(Deed::PREFIX.to_owned(), after, PAGE).await;
            let page = page.map_err(refusal)?;
            for (key, note) in &page {
                let deed = Deed::deserialize(&note.value).map_err(|error| {
                    RefusalKind::Internal.because(format!("The audit trail is damaged: {error}."))
                })?;
                if deed.at < since.unwrap_or(Timestamp(0)) {
                    return Ok(AuditPage { entries, next: None });
                }
                if fits(filter, &deed) {
                    if entries.len() == limit {
                        return Ok(AuditPage { entries, next: Some(cursor) });
                    }
                    entries.push(entry(deed));
                }
                key[Deed::PREFIX.len()..].clone_into(&mut cursor);
            }
            if page.len() < PAGE {
                return Ok(AuditPage { entries, next: None });
            }
        }
        Ok(AuditPage { entries, next: Some(cursor) })
    }
}

/// A task is matched by the start of its id, since it may no longer be there to look up.
fn fits(filter: &AuditFilter, deed: &Deed) -> bool {
    let is_task = |typed: &String| {
        let typed = typed.to_lowercase();
        let retry = deed.subject.clone().filter(|_| deed.action == "retried");
        deed.task.map(|id| id.to_string()).iter().chain(&retry).any(|id| id.starts_with(&typed))
    };
    filter.actor.as_ref().is_none_or(|name| name == deed.by.actor.name())
        && filter.action.as_ref().is_none_or(|list| list.split(',').any(|one| one == deed.action))
        && filter.task.as_ref().is_none_or(is_task)
}

fn entry(Deed { at, by, action, agent, task, subject }: Deed) -> AuditEntry {
    let task = task.map(|id| id.to_string());
    AuditEntry { at: time::format(at), actor: show::actor(&by), action, agent, task, subject }
}
