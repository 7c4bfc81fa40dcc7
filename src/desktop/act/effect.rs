//! After an action: waiting for its effect, and telling what that was.

use super::{Acting, NO_CHANGE};
use crate::desktop::action::Verb;
use crate::desktop::diff::diff;
use crate::desktop::hands::Done;
use crate::desktop::perform::{Aimed, Outcome};
use crate::desktop::render::{self, quoted};
use crate::desktop::tree::{self, Handle, Node, Rect, Role};
use crate::desktop::{picture, view};
use crate::protocol::lock;
use image::RgbImage;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

/// How long an effect may take to start, how long a silence ends it, and the longest that it is watched.
const STARTING: Duration = Duration::from_millis(700);
const QUIET: Duration = Duration::from_millis(60);
const SETTLING: Duration = Duration::from_millis(1500);
/// The pause between two readings of an application that reports no changes.
const POLL: Duration = Duration::from_millis(5);

impl Acting<'_> {
    /// Reads the tree once the application has changed it and gone quiet, or has shown that it will not.
    pub(super) async fn settle(&mut self) -> Done {
        let start = Instant::now();
        loop {
            let mut silence = STARTING / 4;
            while start.elapsed() < SETTLING
                && matches!(timeout(silence, self.events.changed()).await, Ok(Ok(())))
            {
                silence = QUIET;
            }
            let waited = start.elapsed();
            self.look().await?;
            let moved = tree::focus(&self.told).map(|it| &it.handle)
                != tree::focus(&self.hands.windows).map(|it| &it.handle);
            let changed = !diff(&self.told, &self.hands.windows).is_empty();
            let due = if moved { STARTING / 2 } else { STARTING };
            let busy = self.events.has_changed().unwrap_or(false);
            if waited >= SETTLING || (!busy && (changed || waited >= due)) {
                return Ok(());
            }
            if self.events.has_changed().is_err() {
                sleep(POLL).await;
            }
        }
    }

    /// Adds to the reply how the tree differs from what it has told, less the line of `except`.
    pub(super) fn tell(&mut self, except: Option<&Handle>) -> bool {
        let mut change = diff(&self.told, &self.hands.windows);
        let any = !change.is_empty();
        change.changed.retain(|node| Some(&node.handle) != except);
        let in_page = change.added.iter().filter(|node| node.role == Role::Dialog);
        self.surprises.extend(change.opened.iter().chain(in_page).map(|window| window.handle.clone()));
        self.lines
            .extend(change.lines(&mut lock(&self.hands.seat.memory).ids, view::limits(self.hands.scope)));
        self.told = self.hands.windows.clone();
        any
    }

    /// Tells of an action that was done. Returns whether it had an effect.
    pub(super) async fn report(
        &mut self,
        aimed: &Aimed<'_>,
        outcome: Outcome,
        focus: Option<Node>,
        picture: Option<(RgbImage, Rect)>,
    ) -> Done<bool> {
        let (seat, verb) = (self.hands.seat, aimed.action.action);
        let now = aimed.node.as_ref().and_then(|node| tree::find(&self.hands.windows, &node.handle));
        let subject = match (now, &aimed.node) {
            _ if verb == Verb::Key => quoted(aimed.action.text(), 80),
            (Some(node), _) => format!("{} {}", lock(&seat.memory).ids.of(node), render::describe(node)),
            (None, Some(node)) => format!("{} {}", node.role, quoted(node.text(), 80)),
            (None, None) => aimed.action.target.to_string(),
        };
        self.lines.push(format!("{verb} {subject}").trim_end().into());
        let shown = now.filter(|_| verb != Verb::Key).map(|node| node.handle.clone());
        let changed = self.tell(shown.as_ref());
        let closed = self.hands.windows.is_empty() && !self.hands.refresh().await?;
        let new_focus = tree::focus(&self.hands.windows)
            .filter(|now| focus.as_ref().is_none_or(|it| it.handle != now.handle));
        let meant =
            |node: &&Node| verb == Verb::Key || (verb == Verb::Click && node.role.takes_label() && !changed);
        let note = match outcome {
            Outcome::Copied(text) => {
                format!("Copied {}.", quoted(&self.hands.scope.run.secrets.mask(&text), 2000))
            }
            Outcome::Confirmed => return Ok(true),
            Outcome::Sent => match new_focus.filter(meant) {
                Some(node) if self.surprises.is_empty() => {
                    format!("Focus: {}", render::line(node, &mut lock(&seat.memory).ids))
                }
                _ if closed => "The application has closed.".into(),
                _ if changed => return Ok(true),
                _ if self.looks_different(aimed, focus, picture).await? => {
                    "Appearance changed; the controls are the same.".into()
                }
                _ => {
                    self.lines.push(NO_CHANGE.into());
                    return Ok(false);
                }
            },
        };
        self.lines.push(note);
        Ok(true)
    }

    /// The highlights that any click or change of focus brings do not count.
    async fn looks_different(
        &self,
        aimed: &Aimed<'_>,
        focus: Option<Node>,
        before: Option<(RgbImage, Rect)>,
    ) -> Done<bool> {
        let Some((before, window)) = before else { return Ok(false) };
        let (hands, mut ignored) = (&self.hands, Vec::new());
        let touched = lock(&hands.seat.memory).touched.clone().and_then(|it| tree::find(&hands.windows, &it));
        if matches!(aimed.action.action, Verb::Click | Verb::DoubleClick | Verb::RightClick | Verb::Select) {
            for node in [aimed.node.as_ref(), focus.as_ref(), touched].into_iter().flatten() {
                if node.role.is_pressed()
                    || (node.role.takes_label() && aimed.action.action != Verb::DoubleClick)
                {
                    ignored.extend(hands.locate(node).await?.map(|place| place.grown(6)));
                }
            }
        }
        // What the pointer has left is no longer lit.
        if hands.seat.desktop.pointer().await? != self.pointer && window.contains(self.pointer) {
            let mut lit: Vec<&Node> = tree::walk(&hands.windows).take(500).collect();
            lit.retain(|node| {
                node.role.is_pressed() || matches!(node.role, Role::Tab | Role::Header | Role::Combo)
            });
            for node in lit {
                let place = hands.locate(node).await?.map(|place| place.grown(6));
                ignored.extend(place.filter(|place| place.contains(self.pointer)));
            }
        }
        let after = hands.seat.desktop.capture(Some(window), None).await?;
        Ok(picture::differs(&before, &after, window, &ignored))
    }
}
