//! The back end for web pages: a headless Chrome, Chromium or Edge, driven over the DevTools protocol.
//!
//! The browser is one application, whose window is the tab in front. The script in `page/` runs in every document,
//! where it reads the tree and knows what is still under way. Clicks and keys go through the browser, so a page
//! cannot tell them from a person's.

pub mod address;
mod calls;
mod connection;
mod controls;
mod dialog;
mod events;
mod input;
mod keyboard;
mod nodes;
mod notices;
pub mod program;
mod requests;
mod settle;
mod start;
mod state;

pub use events::DOWNLOADS;
pub use settle::OpenError;

use super::blocking::{NO_LIMIT, within};
use super::{
    Backend, BackendError, BackendFuture, Clipboard, ControlContent, ControlRequest, Input, ReadDepth,
    UserPresence, failed,
};
use crate::desktop::picture::{self, codec};
use crate::desktop::tree::{App, Node, Point, Rect, Window};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::page::CaptureScreenshotParams;
use connection::{CallError, Connection};
use image::RgbImage;
use serde_json::json;
use state::State;
use std::future::ready;
use std::sync::Mutex;
use std::time::Duration;
use tokio::sync::watch;

/// What the browser is called as an application.
pub const NAME: &str = "browser";

pub struct Browser {
    connection: Connection,
    state: watch::Sender<State>,
    /// Is told whenever a tree may read differently.
    changes: watch::Sender<()>,
    pid: u32,
    process: Mutex<Option<start::Process>>,
}

impl Browser {
    fn app(&self, state: &State) -> Option<App> {
        let tab = state.front()?;
        let dialog = state.dialogs.last();
        let bounds = state.viewport();
        let page = Window { id: tab.number, title: tab.title.clone(), bounds, active: dialog.is_none() };
        let dialog =
            dialog.map(|it| Window { id: it.number, title: it.title().into(), bounds, active: true });
        Some(App {
            name: NAME.into(),
            aliases: Vec::new(),
            pid: self.pid,
            root: Some(NAME.into()),
            windows: std::iter::once(page).chain(dialog).collect(),
        })
    }

    async fn picture(&self, area: Option<Rect>) -> Result<RgbImage, BackendError> {
        if self.dialog().is_some() {
            return Err(CallError::Dialog.into());
        }
        let command = CaptureScreenshotParams { optimize_for_speed: Some(true), ..Default::default() };
        let reply = self.connection.send(Some(&self.front_session()?), command);
        let taken = self.page_reply(reply).await?;
        let decode = move || {
            let png = STANDARD.decode(notices::text(&taken["data"])).map_err(failed)?;
            let whole = codec::decode(&png, codec::SCREEN).map_err(failed)?;
            match area {
                Some(area) => picture::crop(&whole, area).ok_or_else(|| failed("that is outside the window")),
                None => Ok(whole),
            }
        };
        within(NO_LIMIT, decode).await
    }
}

impl Backend for Browser {
    fn apps(&self) -> BackendFuture<'_, Vec<App>> {
        Box::pin(ready(Ok(self.look(|state| self.app(state)).into_iter().collect())))
    }

    fn read<'a>(&'a self, _: &'a App, depth: &'a ReadDepth) -> BackendFuture<'a, Vec<Node>> {
        Box::pin(self.read_windows(depth))
    }

    fn events(&self, _: &App) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    fn probe<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, ControlContent> {
        Box::pin(self.content(node))
    }

    fn request<'a>(&'a self, node: &'a Node, request: ControlRequest<'a>) -> BackendFuture<'a, bool> {
        Box::pin(self.ask(node, request))
    }

    /// The browser's own tabs are not drawn.
    fn press_unplaced<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, bool> {
        Box::pin(self.show_tab(node))
    }

    fn select_text<'a>(&'a self, node: &'a Node, range: std::ops::Range<usize>) -> BackendFuture<'a, bool> {
        Box::pin(self.select_range(node, range.start, range.end))
    }

    fn select_words<'a>(&'a self, node: &'a Node, words: &'a str) -> BackendFuture<'a, bool> {
        Box::pin(async move { self.call_on(&node.handle, "selectWords", &[json!(words)]).await })
    }

    fn locate<'a>(&'a self, _: &'a App, _: &'a Node, node: &'a Node) -> BackendFuture<'a, Option<Rect>> {
        Box::pin(self.place(node))
    }

    fn aim<'a>(&'a self, node: &'a Node) -> BackendFuture<'a, Option<Point>> {
        Box::pin(async move { self.point_on(node).await.map(Some) })
    }

    fn give_file<'a>(&'a self, node: &'a Node, path: &'a str) -> BackendFuture<'a, bool> {
        Box::pin(async move { self.upload(node, path).await.map(|()| true) })
    }

    fn settle(&self) -> BackendFuture<'_, Option<bool>> {
        Box::pin(async { Ok(Some(self.wait_until_settled().await)) })
    }

    fn take_notices(&self) -> Vec<String> {
        let mut lines = Vec::new();
        self.state.send_modify(|state| lines = std::mem::take(&mut state.notices).into_lines());
        lines
    }

    /// The one window is always in front.
    fn raise<'a>(&'a self, _: &'a Window) -> BackendFuture<'a, ()> {
        Box::pin(ready(Ok(())))
    }

    fn receives<'a>(&'a self, _: &'a App, point: Option<Point>) -> BackendFuture<'a, bool> {
        Box::pin(ready(Ok(point.is_none_or(|point| self.look(State::viewport).contains(point)))))
    }

    fn pointer(&self) -> BackendFuture<'_, Point> {
        Box::pin(ready(Ok(self.look(|state| state.pointer))))
    }

    fn send(&self, input: Input) -> BackendFuture<'_, ()> {
        Box::pin(self.send_input(input))
    }

    fn capture<'a>(&'a self, area: Option<Rect>, _: Option<&'a App>) -> BackendFuture<'a, RgbImage> {
        Box::pin(self.picture(area))
    }

    fn clipboard(&self) -> BackendFuture<'_, Clipboard> {
        Box::pin(async { Ok(Clipboard { text: self.read_clipboard().await?, others: Vec::new() }) })
    }

    fn set_clipboard(&self, content: Clipboard) -> BackendFuture<'_, ()> {
        Box::pin(async move { self.write_clipboard(&content.text.unwrap_or_default()).await })
    }

    fn presence(&self) -> BackendFuture<'_, UserPresence> {
        Box::pin(ready(Ok(UserPresence { locked: false, stopped: false, idle: Duration::MAX })))
    }

    fn run_of(&self, _: u32) -> Option<String> {
        None
    }
}
