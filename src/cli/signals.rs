//! SIGINT, SIGTERM and SIGHUP. The first asks for a clean stop, and a second one ends the process at once.
//! On Windows they are Ctrl-C, Ctrl-Break and the closing of the console.

use futures::stream::{BoxStream, StreamExt, poll_fn};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use tokio_util::sync::CancellationToken;

enum Kind {
    Interrupt,
    Terminate,
    Hangup,
}

#[derive(Clone)]
pub struct Signals {
    /// Cancelled by the first signal.
    pub interrupt: CancellationToken,
    code: Arc<AtomicU8>,
}

impl Signals {
    pub fn listen() -> Self {
        let signals = Self { interrupt: CancellationToken::new(), code: Arc::new(AtomicU8::new(130)) };
        // Once this is caught, a write past `ulimit -f` fails as on a full disk, and the run can say so.
        #[cfg(unix)]
        drop(tokio::signal::unix::signal(libc::SIGXFSZ.into()));
        for (kind, code) in [(Kind::Interrupt, 130), (Kind::Terminate, 143), (Kind::Hangup, 143)] {
            let Some(mut arrivals) = arrivals(kind) else { continue };
            let signals = signals.clone();
            tokio::spawn(async move {
                arrivals.next().await;
                if !signals.interrupt.is_cancelled() {
                    signals.code.store(code, Ordering::Relaxed);
                    signals.interrupt.cancel();
                }
                // Wrappers such as `timeout` send one signal twice in quick succession.
                let echoes = async { while arrivals.next().await.is_some() {} };
                drop(tokio::time::timeout(std::time::Duration::from_millis(300), echoes).await);
                arrivals.next().await;
                std::process::exit(code.into());
            });
        }
        signals
    }

    /// The exit code of a command that was interrupted.
    pub fn code(&self) -> u8 {
        self.code.load(Ordering::Relaxed)
    }
}

/// Cancelled by any but the interrupt.
pub fn ending() -> CancellationToken {
    let ending = CancellationToken::new();
    for mut arrivals in [Kind::Terminate, Kind::Hangup].into_iter().filter_map(arrivals) {
        let ending = ending.clone();
        tokio::spawn(async move { arrivals.next().await.map(|()| ending.cancel()) });
    }
    ending
}

#[cfg(windows)]
fn arrivals(kind: Kind) -> Option<BoxStream<'static, ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let heard = match kind {
        Kind::Interrupt => ctrl_c().map(|mut signal| poll_fn(move |task| signal.poll_recv(task)).boxed()),
        Kind::Terminate => ctrl_break().map(|mut signal| poll_fn(move |task| signal.poll_recv(task)).boxed()),
        Kind::Hangup => ctrl_close().map(|mut signal| poll_fn(move |task| signal.poll_recv(task)).boxed()),
    };
    heard.ok()
}

#[cfg(unix)]
fn arrivals(kind: Kind) -> Option<BoxStream<'static, ()>> {
    let number = match kind {
        Kind::Interrupt => libc::SIGINT,
        Kind::Terminate => libc::SIGTERM,
        // What `nohup` ignores stays ignored.
        Kind::Hangup if is_ignored(libc::SIGHUP) => return None,
        Kind::Hangup => libc::SIGHUP,
    };
    let mut signal = tokio::signal::unix::signal(number.into()).ok()?;
    Some(poll_fn(move |task| signal.poll_recv(task)).boxed())
}

#[cfg(unix)]
fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: with no new action, the call only fills in `current`, for which all zeroes are valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}
