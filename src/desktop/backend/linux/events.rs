//! Passing the events on the accessibility bus to those who watch an application.

use crate::desktop::backend::Change;
use crate::sys::lock;
use futures::StreamExt;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
use zbus::{Connection, Message, MessageStream};

/// The changes that are kept for a receiver. One that falls further behind is told so.
const MAX_UNREAD_CHANGES: usize = 64;

struct Listener {
    any: watch::Sender<()>,
    each: broadcast::Sender<Change>,
}

impl Default for Listener {
    fn default() -> Self {
        Self { any: watch::Sender::default(), each: broadcast::Sender::new(MAX_UNREAD_CHANGES) }
    }
}

/// By the application's address on the bus.
type Listeners = Arc<Mutex<HashMap<String, Listener>>>;

/// The task that reads one kind of event.
struct Reader {
    flushes: mpsc::UnboundedSender<oneshot::Sender<()>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct Events {
    listeners: Listeners,
    readers: Vec<Reader>,
}

impl Events {
    pub async fn listen(&mut self, connection: &Connection) -> zbus::Result<()> {
        // Each stream is drained from the start: a full one would block the connection, and the next rule.
        for kind in ["Object", "Window"] {
            let rule = format!("type='signal',interface='org.a11y.atspi.Event.{kind}'");
            let stream = MessageStream::for_match_rule(rule.as_str(), connection, None).await?;
            let (flushes, asked) = mpsc::unbounded_channel();
            let task = tokio::spawn(read(stream, asked, self.listeners.clone()));
            self.readers.push(Reader { flushes, _task: AbortOnDropHandle::new(task) });
        }
        Ok(())
    }

    pub fn any(&self, owner: &str) -> watch::Receiver<()> {
        lock(&self.listeners).entry(owner.into()).or_default().any.subscribe()
    }

    pub fn each(&self, owner: &str) -> broadcast::Receiver<Change> {
        lock(&self.listeners).entry(owner.into()).or_default().each.subscribe()
    }

    pub fn retain(&self, is_present: impl Fn(&String) -> bool) {
        lock(&self.listeners).retain(|owner, _| is_present(owner));
    }

    /// Waits until every event that the connection has received has been passed on. False if a reader has ended.
    pub async fn flush(&self) -> bool {
        for reader in &self.readers {
            let (reply, flushed) = oneshot::channel();
            if reader.flushes.send(reply).is_err() || flushed.await.is_err() {
                return false;
            }
        }
        true
    }
}

async fn read(
    mut stream: MessageStream,
    mut flushes: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    listeners: Listeners,
) {
    let mut flush: Option<oneshot::Sender<()>> = None;
    loop {
        // A flush is answered only when the stream is found empty after it was asked for.
        tokio::select! {
            biased;
            message = stream.next() => match message {
                Some(Ok(message)) => pass_on(&message, &listeners),
                Some(Err(_)) => {}
                None => return,
            },
            () = std::future::ready(()), if flush.is_some() => drop(flush.take().map(|reply| reply.send(()))),
            Some(reply) = flushes.recv(), if flush.is_none() => flush = Some(reply),
        }
    }
}

fn pass_on(message: &Message, listeners: &Listeners) {
    let header = message.header();
    let (Some(owner), Some(path), Some(member)) = (header.sender(), header.path(), header.member()) else {
        return;
    };
    // The name of the state is the first of an event's arguments.
    let is_about_focus = || matches!(message.body().data().deserialize::<&str>(), Ok(("focused", _)));
    let change = match member.as_str() {
        "BoundsChanged" => return,
        "TextChanged" => Change::Text(format!("{owner} {path}").into()),
        "StateChanged" if is_about_focus() => Change::Focus,
        _ => Change::Other,
    };
    // In this order, whoever has marked an event as seen can already receive its change.
    if let Some(listener) = lock(listeners).get(owner.as_str()) {
        drop(listener.each.send(change));
        listener.any.send_replace(());
    }
}
