//! Fixed bounds that keep every record, and every decision, small.

use crate::words::clip;
use crate::{Refusal, RefusalKind};

/// Bytes of steps, progress and inline artifacts that one task may store.
pub const TASK_BYTES: u64 = 64 << 20;
/// Bytes of log that one task keeps.
pub const LOG_BYTES: u64 = 4 << 20;
/// Bytes in a key, or in the name of a hold, an artifact or a thread.
pub const NAME_BYTES: usize = 256;
/// Characters kept of a progress message or an error's summary.
pub const LINE_CHARS: usize = 2_000;
/// Characters kept of an error's traceback.
pub const DETAIL_CHARS: usize = 32_000;
/// Bytes in a question, with its choices and schema.
pub const QUESTION_BYTES: usize = 1 << 20;
/// Characters kept of what goes into a model or tool call, and of what comes out.
pub const WORK_CHARS: usize = 8_000;
/// Bytes in one note.
pub const NOTE_BYTES: u64 = 4 << 20;
/// Subscriptions to one task, and the bytes that say where one goes.
pub const SUBSCRIPTIONS: usize = 16;
pub const TARGET_BYTES: u64 = 64 << 10;
/// Parts in one message.
pub const PARTS: usize = 1_000;
/// Questions that one task may have open.
pub const OPEN_QUESTIONS: usize = 100;
/// Holds that one task may have or wait for.
pub const HOLDS: usize = 100;
/// Tasks that one task may come after.
pub const DEPENDENCIES: usize = 100;
/// Tasks in line for one thread, one hold or one dependency.
pub const LINE: usize = 10_000;
/// Tasks in the queue of an agent that sets no length of its own.
pub const QUEUE: u64 = 100_000;

/// Checks a key, or the name of a hold, an artifact or a thread.
pub fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    if name.is_empty() || name.len() > NAME_BYTES || name.contains(char::is_control) {
        return Err(RefusalKind::Invalid.because(format!(
            "The {what} {:?} must be 1 to {NAME_BYTES} bytes, with no control characters.",
            clip(name, 60)
        )));
    }
    Ok(())
}
