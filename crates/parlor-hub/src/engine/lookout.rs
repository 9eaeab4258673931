//! Lets one task block its thread without holding up the others.
//!
//! The runtime's threads take turns at watching the sockets, and one that blocks may leave the rest
//! asleep. `block_in_place` would wake another every time, which costs as much as a quick sync. So
//! a lookout wakes one only once the task has been blocked for a while.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::Handle;

/// The sockets go unwatched for at most twice this long.
const PATIENCE: Duration = Duration::from_millis(5);
const ENDED: u64 = u64::MAX;

struct Lookout {
    /// Counts the starts and ends of polls, so it is odd during one.
    moves: Arc<AtomicU64>,
    thread: Thread,
}

/// The runtime must have more than one thread.
pub(super) fn spawn_watched(
    work: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    let (moves, runtime) = (Arc::new(AtomicU64::new(0)), Handle::current());
    let watched = moves.clone();
    let builder = thread::Builder::new().name("parlor-lookout".to_owned());
    let thread = builder.spawn(move || watch(&watched, &runtime))?.thread().clone();
    tokio::spawn(Lookout { moves, thread }.run(work));
    Ok(())
}

impl Lookout {
    async fn run(self, work: impl Future<Output = ()>) {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.moves.fetch_add(1, Ordering::Relaxed);
            self.thread.unpark();
            let polled = work.as_mut().poll(context);
            self.moves.fetch_add(1, Ordering::Relaxed);
            polled
        })
        .await;
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        self.moves.store(ENDED, Ordering::Relaxed);
        self.thread.unpark();
    }
}

fn watch(moves: &AtomicU64, runtime: &Handle) {
    loop {
        let before = moves.load(Ordering::Relaxed);
        if before == ENDED {
            return;
        }
        thread::sleep(PATIENCE);
        if moves.load(Ordering::Relaxed) == before {
            if before % 2 == 1 {
                // The thread that wakes for this takes over the blocked one's duties.
                runtime.spawn(async {});
            }
            thread::park();
        }
    }
}

/// Lets other tasks run before this one goes on, even if `next` is ready. The task that was woken
/// last can run on no thread but its waker's, so it would otherwise wait while that one blocks.
pub(super) async fn after_others<T>(next: impl Future<Output = T>) -> T {
    let (mut next, mut polls) = (pin!(next), 0_u64);
    let outcome = poll_fn(|context| {
        polls += 1;
        next.as_mut().poll(context)
    })
    .await;
    if polls == 1 {
        tokio::task::yield_now().await;
    }
    outcome
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;
    use std::sync::mpsc;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::sync::oneshot;

    use super::*;

    const NEVER: Duration = Duration::from_secs(30);

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn sockets_are_served_while_the_task_blocks() {
        let (mut near, far) = UnixStream::pair().unwrap();
        near.set_read_timeout(Some(NEVER)).unwrap();
        far.set_nonblocking(true).unwrap();
        let mut far = tokio::net::UnixStream::from_std(far).unwrap();
        tokio::spawn(async move {
            while let Ok(byte) = far.read_u8().await {
                far.write_u8(byte).await.unwrap();
            }
        });
        let (done, echoes) = oneshot::channel();
        let work = async move {
            let mut echoes = [0; 5];
            for (echo, byte) in echoes.chunks_mut(1).zip(1..) {
                // A timer is fired by the thread that watches the sockets, which then runs the task.
                tokio::time::sleep(PATIENCE * 4).await;
                near.write_all(&[byte]).unwrap();
                near.read_exact(echo).unwrap();
            }
            done.send(echoes).unwrap();
        };
        spawn_watched(work).unwrap();
        assert_eq!(echoes.await, Ok([1, 2, 3, 4, 5]));
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn a_task_that_was_just_woken_runs_before_the_next_block() {
        let (ran, heard) = mpsc::channel();
        let (done, outcome) = oneshot::channel();
        let work = async move {
            tokio::spawn(async move { ran.send(()) });
            after_others(async {}).await;
            done.send(heard.recv_timeout(NEVER)).unwrap();
        };
        spawn_watched(work).unwrap();
        assert_eq!(outcome.await, Ok(Ok(())));
    }
}
