//! Operating one control of a page: finding it on the screen, and what can be asked of it.

use super::Browser;
use super::connection::CallError;
use super::nodes::TAB_PREFIX;
use super::state::FileChooser;
use crate::desktop::backend::{BackendError, Button, ControlContent, ControlRequest, control_gone};
use crate::desktop::deadline::RESPONSE_TIMEOUT;
use crate::desktop::keys::Key;
use crate::desktop::tree::{Handle, Node, Point, Rect, Role};
use chromiumoxide_cdp::cdp::browser_protocol::{dom, page};
use serde::Deserialize;
use serde_json::json;

/// The most presses of an arrow key that move a slider which is no `input`.
const MAX_SLIDER_STEPS: usize = 1_000;

#[derive(Deserialize)]
struct Probed {
    focused: bool,
    text: Option<String>,
    selection: (usize, usize),
}

impl Browser {
    /// The `iframe`s around a control, the nearest first.
    fn frames_around(&self, handle: &Handle) -> Vec<Handle> {
        let owner = |inner: &Handle| self.look(|state| state.place_of(inner)?.0.owner);
        std::iter::successors(owner(handle), owner).collect()
    }

    /// Turns a point in a control's document into one in the window. `function` takes it out of each frame.
    async fn in_window(
        &self,
        handle: &Handle,
        mut point: Point,
        function: &str,
    ) -> Result<Point, BackendError> {
        for frame in self.frames_around(handle) {
            point = self.call_on(&frame, function, &[json!(point.0), json!(point.1)]).await?;
        }
        Ok(point)
    }

    pub(super) async fn place(&self, node: &Node) -> Result<Option<Rect>, BackendError> {
        let place: Option<[i32; 4]> = match self.call_on(&node.handle, "locate", &[]).await {
            Err(BackendError::Other(_)) => None,
            place => place?,
        };
        let Some([x, y, width, height]) = place else { return Ok(None) };
        let (x, y) = self.in_window(&node.handle, (x, y), "outOfFrame").await?;
        Ok(Some(Rect { x, y, width, height }))
    }

    /// A point where a click reaches the control, which is scrolled to if need be.
    pub(super) async fn point_on(&self, node: &Node) -> Result<Point, BackendError> {
        let viewport = self.look(|state| state.viewport());
        for must_scroll in [false, true] {
            let (point, scrolled): (Point, bool) =
                self.call_on(&node.handle, "aim", &[json!(must_scroll)]).await?;
            if scrolled {
                // A page hears of scrolling at its next frame, and may then close the menu that a click has opened.
                self.next_frame().await;
            }
            if scrolled && !self.frames_around(&node.handle).is_empty() {
                // The browser sends a click to the frame that it last drew there.
                self.next_frame().await;
            }
            match self.in_window(&node.handle, point, "aimOutOfFrame").await {
                Ok(point) if viewport.contains(point) => return Ok(point),
                Err(covered) if must_scroll => return Err(covered),
                _ => {}
            }
        }
        Err(BackendError::Other("It could not be brought into view.".into()))
    }

    pub(super) async fn content(&self, node: &Node) -> Result<ControlContent, BackendError> {
        if let Some(dialog) = self.dialog().filter(|dialog| dialog.holds(node)) {
            return Ok(dialog.content(node));
        }
        let Probed { focused, text, selection } = self.call_on(&node.handle, "probe", &[]).await?;
        Ok(ControlContent { focused, text, selection: selection.0..selection.1 })
    }

    pub(super) async fn ask(&self, node: &Node, request: ControlRequest<'_>) -> Result<bool, BackendError> {
        let handle = &*node.handle;
        if let Some(dialog) = self.dialog().filter(|dialog| dialog.holds(node)) {
            return self.request_of_dialog(&dialog, node, request).await;
        }
        if self.show_tab(node).await? {
            return Ok(true);
        }
        match request {
            // Only a real click has all the events that a page may listen for.
            ControlRequest::Press => Ok(false),
            ControlRequest::Focus => self.call_on(handle, "focus", &[]).await,
            ControlRequest::SetText(text) => self.set_text(node, text).await,
            ControlRequest::Replace(start, end, text) => {
                let is_selected = self.select_range(node, start, end).await?;
                if is_selected && (start < end || !text.is_empty()) {
                    self.insert(text).await?;
                }
                Ok(is_selected)
            }
            ControlRequest::SetNumber(_) if node.states.editable => Ok(false),
            ControlRequest::SetNumber(_) if node.role == Role::Spin => Ok(false),
            ControlRequest::SetNumber(number) => {
                Ok(self.set_text(node, &number.to_string()).await? || self.step_to(node, number).await?)
            }
            ControlRequest::Select => self.call_on(handle, "choose", &[]).await,
            ControlRequest::ScrollIntoView => self.point_on(node).await.map(|_| true),
            ControlRequest::Scroll(right, down) => {
                self.call_on(handle, "scroll", &[json!(right), json!(down)]).await
            }
        }
    }

    pub(super) async fn select_range(
        &self,
        node: &Node,
        start: usize,
        end: usize,
    ) -> Result<bool, BackendError> {
        self.call_on(&node.handle, "selectText", &[json!(start), json!(end)]).await
    }

    /// Brings one of the browser's tabs to the front. False if the node is none.
    pub(super) async fn show_tab(&self, node: &Node) -> Result<bool, BackendError> {
        let number = node.handle.strip_prefix(TAB_PREFIX).and_then(|number| number.parse::<u64>().ok());
        let Some(number) = number else { return Ok(false) };
        self.state.send_modify(|state| state.bring_forward(number));
        self.ask_browser(Some(&self.front_session()?), page::BringToFrontParams::default()).await?;
        Ok(true)
    }

    async fn set_text(&self, node: &Node, text: &str) -> Result<bool, BackendError> {
        let done: Option<String> = self.call_on(&node.handle, "replace", &[json!(text)]).await?;
        if done.as_deref() == Some("selected") {
            self.insert(text).await?;
        }
        Ok(done.is_some())
    }

    /// Moves a slider with the arrow keys, until it has reached the number or stops.
    async fn step_to(&self, node: &Node, wanted: f64) -> Result<bool, BackendError> {
        if !self.call_on::<bool>(&node.handle, "focus", &[]).await? {
            return Ok(false);
        }
        let mut last: Option<f64> = None;
        for _ in 0..MAX_SLIDER_STEPS {
            let now = self.content(node).await?.text.and_then(|text| text.parse::<f64>().ok());
            let Some(now) = now else { return Ok(false) };
            if now == wanted || last.is_some_and(|last| last == now || (last < wanted) != (now < wanted)) {
                break;
            }
            last = Some(now);
            self.press_chord(&[if now < wanted { Key::Right } else { Key::Left }]).await?;
        }
        Ok(true)
    }

    /// Clicks a control, and answers the file chooser that it opens.
    pub(super) async fn upload(&self, node: &Node, path: &str) -> Result<(), BackendError> {
        let at = self.point_on(node).await?;
        self.state.send_modify(|state| state.file_chooser = FileChooser::Expected);
        let clicked = self.click(at, Button::Left, 1).await;
        self.wait_for(RESPONSE_TIMEOUT, |state| state.file_chooser != FileChooser::Expected).await;
        let mut chooser = FileChooser::Unexpected;
        self.state.send_modify(|state| chooser = std::mem::take(&mut state.file_chooser));
        clicked?;
        let FileChooser::Open { session, input } = chooser else {
            return Err(BackendError::Other("It was clicked, but the page asked for no file.".into()));
        };
        let command = dom::SetFileInputFilesParams {
            backend_node_id: Some(dom::BackendNodeId::new(input)),
            ..dom::SetFileInputFilesParams::new(vec![path.to_owned()])
        };
        match self.page_reply(self.connection.send(Some(&session), command)).await {
            Err(CallError::Refused(_)) => Err(control_gone()),
            Err(CallError::Dialog) | Ok(_) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
