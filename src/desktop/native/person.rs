//! Watching what a person does: for the stop key, and for a recording. Nothing is grabbed, and a key that
//! goes to any application but the watched ones is dropped as it arrives.

use super::capture;
use super::desktop::blocking;
use super::rules::keyboard::{Keyboard, Stroke, is_one_stroke};
use super::rules::screen;
use crate::desktop::backend::{Fault, failed};
use crate::desktop::flow::{Gesture, Sensed};
use crate::desktop::keys::Chord;
use crate::desktop::system;
use crate::desktop::tree::Point;
use crate::protocol::Env;
use std::time::Instant;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

const BACKLOG: usize = 10_000;

/// A system reports these from a callback that must not wait.
pub enum Happening {
    Key(Stroke),
    Press { at: Point, right: bool },
    Release { at: Point },
}

pub type Sink = mpsc::Sender<(Instant, Happening)>;

/// Returns once the system is reporting. Dropping the receiver ends that.
async fn listen(pointer: bool) -> Result<mpsc::Receiver<(Instant, Happening)>, Fault> {
    let ((sink, happenings), (started, has_started)) = (mpsc::channel(BACKLOG), oneshot::channel());
    let listen = move || system::listen(pointer, sink, |outcome| drop(started.send(outcome)));
    std::thread::Builder::new().name("listener".into()).spawn(listen).map_err(failed)?;
    has_started.await.map_err(failed)?.map(|()| happenings)
}

/// Cancels `stop` at the chord, for as long as the handle is kept.
pub async fn stop_at(chord: Chord, stop: CancellationToken) -> Result<AbortOnDropHandle<()>, Fault> {
    if !is_one_stroke(&chord) {
        return Err(Fault::Other("On this system gui.stop_key must be one key with its modifiers.".into()));
    }
    let mut happenings = listen(false).await?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        while let Some((_, happening)) = happenings.recv().await {
            if matches!(&happening, Happening::Key(stroke) if Keyboard::HERE.is(stroke, &chord)) {
                stop.cancel();
            }
        }
    })))
}

/// Dropping it ends the watch.
pub struct Watch {
    pub sensed: mpsc::Receiver<Sensed>,
    _task: AbortOnDropHandle<()>,
}

pub async fn watch(_: &Env, pids: Vec<u32>) -> Result<Watch, Fault> {
    let (mut happenings, (sender, sensed)) = (listen(true).await?, mpsc::channel(BACKLOG));
    let task = tokio::spawn(async move {
        while let Some((when, happening)) = happenings.recv().await {
            let pids = pids.clone();
            let Ok((pid, gestures)) = blocking(move || Ok(sense(happening, &pids))).await else { continue };
            for gesture in gestures {
                drop(sender.send(Sensed { when, pid, gesture }).await);
            }
        }
    });
    Ok(Watch { sensed, _task: AbortOnDropHandle::new(task) })
}

fn sense(happening: Happening, pids: &[u32]) -> (Option<u32>, Vec<Gesture>) {
    let receiver = |point| system::receiver(point).filter(|pid| pids.contains(pid));
    match happening {
        Happening::Key(stroke) => match receiver(None) {
            Some(pid) => (Some(pid), Keyboard::HERE.gestures(&stroke)),
            None => (None, Vec::new()),
        },
        Happening::Press { at, right } => {
            let (pid, layers, origin) = (receiver(Some(at)), system::layers(), capture::origin());
            let own = screen::apps(layers, origin).into_iter().filter(|app| Some(app.pid) == pid);
            let windows = own.flat_map(|app| app.windows).collect();
            (pid, vec![Gesture::Press { at: origin.our_point(at), right, windows }])
        }
        Happening::Release { at } => {
            (receiver(Some(at)), vec![Gesture::Release { at: capture::origin().our_point(at) }])
        }
    }
}
