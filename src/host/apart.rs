//! Runs work that reads and writes files on a thread of its own, so that a slow home folder holds up
//! nothing else.

use std::sync::mpsc;
use std::time::Duration;
use std::{io, panic, thread};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// How long work that is dropped gets to kill its commands and close its journal.
const TIME_TO_STOP: Duration = Duration::from_secs(1);

/// Awaits `work` as if it ran here: dropping the future drops the work, and a panic is passed on.
pub async fn apart<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> io::Result<T> {
    let runtime = Handle::current();
    let (mut sender, result) = oneshot::channel();
    let (is_running, has_ended) = mpsc::channel();
    let thread = thread::Builder::new().spawn(move || {
        let value = runtime.block_on(async {
            tokio::select! {
                biased;
                () = sender.closed() => None,
                value = work => Some(value),
            }
        });
        drop(is_running);
        if let Some(value) = value
            && sender.send(value).is_err()
        {
            log::debug!("work ended just as it was dropped");
        }
    })?;
    let mut worker = Worker { result, has_ended };
    match (&mut worker.result).await {
        Ok(value) => Ok(value),
        Err(_) => match thread.join() {
            Err(panic) => panic::resume_unwind(panic),
            Ok(()) => Err(io::Error::other("a thread ended without its result")),
        },
    }
}

/// The waiting side's hold on the thread.
struct Worker<T> {
    result: oneshot::Receiver<T>,
    /// Nothing is sent; the thread hangs up once the work is gone.
    has_ended: mpsc::Receiver<()>,
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.result.close();
        if self.has_ended.recv_timeout(TIME_TO_STOP) == Err(mpsc::RecvTimeoutError::Timeout) {
            log::warn!("work that was dropped is still waiting for the file system");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_that_blocks_holds_up_nothing_else() {
        let (release, released) = mpsc::channel();
        let blocked = apart(async move { released.recv() });
        let other = async {
            tokio::task::yield_now().await;
            release.send(7).unwrap();
        };
        assert_eq!(tokio::join!(biased; blocked, other).0.unwrap(), Ok(7));
    }

    #[tokio::test]
    async fn dropping_the_future_drops_the_work() {
        let (held, mut is_dropped) = oneshot::channel::<()>();
        let (started, has_started) = oneshot::channel();
        let work = apart(async move {
            let _held = held;
            started.send(()).unwrap();
            std::future::pending::<()>().await;
        });
        tokio::select! {
            _ = work => panic!("it never ends"),
            _ = has_started => {}
        }
        assert!((&mut is_dropped).await.is_err());
    }
}
