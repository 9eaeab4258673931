//! Deleting the blobs that only deleted tasks named.
//!
//! Equal files share one blob, and nothing counts its users. So the commit that deletes a task marks
//! its blobs as loose, and one search of the board then tells which of all those are still named.

use std::collections::BTreeMap;
use std::time::Duration;

use parlor_board::{Command, NoteChange, Refusal, TaskId};
use serde_json::Value;

use super::{PAGE, removal};
use crate::{Hub, refusal};

const LOOSE: &str = "hub/loose-blob/";
/// How many are looked for in one search.
const AT_ONCE: usize = 100_000;
/// A blob is stored just before the commit that names it. This is time for that commit to land.
const SETTLING: Duration = Duration::from_secs(1);

impl Hub {
    pub(super) async fn loosen_blobs_of(
        &self,
        tasks: Vec<TaskId>,
    ) -> Result<Vec<NoteChange>, Refusal> {
        let ids = self.0.reader.blobs_of(tasks).await.map_err(refusal)?;
        // The value tells this marking from an earlier one that a search is already busy with.
        let value = Some(Value::from(rand::random::<u32>()));
        let mark = |id| NoteChange { value: value.clone(), ..removal(format!("{LOOSE}{id}")) };
        Ok(ids.into_iter().map(mark).collect())
    }

    /// Says how many it deleted.
    pub(crate) async fn delete_loose_blobs(&self) -> Result<u64, Refusal> {
        let (mut deleted, mut after) = (0, String::new());
        loop {
            let marks = self.0.reader.notes(LOOSE.to_owned(), after, AT_ONCE).await;
            let marks = marks.map_err(refusal)?;
            let Some((last, _)) = marks.last() else { return Ok(deleted) };
            after = last.clone();
            let ids = marks.iter().map(|(key, _)| key[LOOSE.len()..].to_owned()).collect();
            deleted += self.delete_unnamed(ids).await?;
            for marks in marks.chunks(PAGE) {
                let unmark = marks.iter().map(|(key, note)| NoteChange {
                    expected: Some(Some(note.value.clone())),
                    ..removal(key.clone())
                });
                // On a conflict the marks stay for the next search.
                let _ = self.decide(Command::Notes(unmark.collect())).await;
            }
        }
    }

    async fn delete_unnamed(&self, ids: Vec<String>) -> Result<u64, Refusal> {
        let mut stamps = BTreeMap::new();
        for id in ids {
            let stamp = self.0.blobs.stamp(&id).await.map_err(refusal)?;
            stamps.extend(stamp.map(|stamp| (id, stamp)));
        }
        if stamps.is_empty() {
            return Ok(0);
        }
        tokio::time::sleep(SETTLING).await;
        self.decide(Command::Notes(Vec::new())).await?;
        let unnamed = self.0.reader.unnamed(stamps.keys().cloned().collect()).await;
        let (unnamed, mut deleted) = (unnamed.map_err(refusal)?, 0);
        for (id, stamp) in stamps.iter().filter(|(id, _)| unnamed.contains(*id)) {
            deleted += u64::from(self.0.blobs.remove(id, *stamp).await.map_err(refusal)?);
        }
        Ok(deleted)
    }
}
