//! File work that is not worth waiting for. A file system that stalls costs one short wait, and is then
//! left alone until it has answered.

use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

const DEADLINE: Duration = Duration::from_secs(2);

/// The way to one folder.
#[derive(Debug, Default)]
pub struct Hurried {
    /// Alive for as long as the thread that was last given up on.
    stuck: Mutex<Weak<()>>,
}

impl Hurried {
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let stalled = || io::Error::other("its file system does not answer");
        if self.stuck.lock().unwrap_or_else(PoisonError::into_inner).strong_count() > 0 {
            return Err(stalled());
        }
        let (sender, result) = oneshot::channel();
        let alive = Arc::new(());
        let thread = Arc::downgrade(&alive);
        std::thread::Builder::new().spawn(move || {
            if sender.send(work()).is_err() {
                log::warn!("a folder answered only after it had been given up on");
            }
            drop(alive);
        })?;
        match timeout(DEADLINE, result).await {
            Ok(result) => result.map_err(io::Error::other)?,
            Err(_) => {
                *self.stuck.lock().unwrap_or_else(PoisonError::into_inner) = thread;
                Err(stalled())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn nothing_more_is_begun_until_work_that_stalled_has_ended() {
        let hurried = Hurried::default();
        let (release, released) = std::sync::mpsc::channel::<()>();
        assert!(hurried.run(move || Ok(released.recv())).await.is_err());
        assert!(hurried.run(|| Ok(1)).await.is_err());
        drop(release);
        while hurried.run(|| Ok(1)).await.is_err() {
            tokio::task::yield_now().await;
        }
    }
}
