//! SIGINT, SIGTERM and SIGHUP. The first asks for a clean stop, and a second one ends the process at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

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
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ)));
        for (kind, code) in
            [(SignalKind::interrupt(), 130), (SignalKind::terminate(), 143), (SignalKind::hangup(), 143)]
        {
            // What `nohup` ignores stays ignored.
            let wanted = kind != SignalKind::hangup() || !is_ignored(kind);
            let Some(mut arrivals) = wanted.then(|| signal(kind).ok()).flatten() else { continue };
            let signals = signals.clone();
            tokio::spawn(async move {
                arrivals.recv().await;
                if !signals.interrupt.is_cancelled() {
                    signals.code.store(code, Ordering::Relaxed);
                    signals.interrupt.cancel();
                }
                // Wrappers such as `timeout` send one signal twice in quick succession.
                let echoes = async { while arrivals.recv().await.is_some() {} };
                drop(tokio::time::timeout(std::time::Duration::from_millis(300), echoes).await);
                arrivals.recv().await;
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

fn is_ignored(kind: SignalKind) -> bool {
    // SAFETY: with no new action, the call only fills in `current`, for which all zeroes are valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(kind.as_raw_value(), std::ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}
