//! Asking one control to do something through accessibility.

use super::bus::{
    self, ACCESSIBLE, ACTION, COMPONENT, Object, PROPERTIES, Peer, Pointing, SELECTION, TEXT, Toolkit, VALUE,
    at,
};
use super::dbus::At;
use crate::desktop::backend::{Fault, Probe, Request, control_gone};
use crate::desktop::tree::{Node, Role};
use crate::protocol::lock;
use atspi::{Role as Theirs, ScrollType, State};
use zbus::zvariant::Value;

const EDITABLE: &str = "org.a11y.atspi.EditableText";

/// The names under which toolkits offer what a click does.
const PRESSES: [&str; 10] =
    ["click", "press", "activate", "toggle", "jump", "check", "uncheck", "select", "open", "showmenu"];

impl Peer {
    /// The object behind a handle. A row stands for its first cell.
    pub async fn object(&self, node: &Node) -> Result<Object, Fault> {
        let mut parts = node.handle.split(' ');
        let (Some(owner), Some(path)) = (parts.next(), parts.next()) else { return Err(control_gone()) };
        match parts.filter_map(|number| number.parse().ok()).collect::<Vec<i32>>()[..] {
            [row, column] => self.cell((owner, path), row, column).await?.ok_or_else(control_gone),
            _ => Ok((owner.into(), path.try_into().map_err(|_| control_gone())?)),
        }
    }

    pub async fn probe(&self, this: At<'_>, role: Role) -> Result<Probe, Fault> {
        let focused = self.states(this).await?.contains(State::Focused);
        let text = match self.text(this, if role == Role::Password { 0 } else { i32::MAX }).await? {
            _ if role == Role::Password => {
                let length: Option<i32> = self.get(this, TEXT, "CharacterCount").await?;
                length.map(|length| "*".repeat(length.clamp(0, 1 << 20) as usize))
            }
            None if matches!(role, Role::Slider | Role::Spin) => self.number(this).await?,
            text => text,
        };
        let mut selection = 0..0;
        if text.is_some() {
            let caret = self.get(this, TEXT, "CaretOffset").await?.unwrap_or(0);
            let selected: Option<(i32, i32)> = self.call(this, TEXT, "GetSelection", vec![0.into()]).await?;
            let (start, end) = selected.filter(|(start, end)| start != end).unwrap_or((caret, caret));
            selection = start.min(end).max(0) as usize..start.max(end).max(0) as usize;
        }
        Ok(Probe { focused, text, selection })
    }

    pub async fn request(&self, this: At<'_>, role: Role, request: Request<'_>) -> Result<bool, Fault> {
        let pointing = *lock(&self.pointing);
        let clickable =
            pointing == Pointing::Anywhere || (pointing == Pointing::OutsideMenus && role != Role::Item);
        let done = match request {
            // See `presses` for why GTK 3's controls are better clicked.
            Request::Press if self.toolkit == Toolkit::Other && clickable => None,
            Request::Press => {
                let name: Option<String> = match self.get::<i32>(this, ACTION, "NActions").await? {
                    Some(1..) => self.call(this, ACTION, "GetName", vec![0.into()]).await?,
                    _ => None,
                };
                let presses = name.is_some_and(|name| PRESSES.contains(&name.to_lowercase().as_str()));
                Some(presses && self.press(this).await?)
            }
            Request::Focus => self.call(this, COMPONENT, "GrabFocus", vec![]).await?,
            Request::SetText(text) => self.call(this, EDITABLE, "SetTextContents", vec![text.into()]).await?,
            Request::Replace(start, end, text) => {
                let (start, end) = (start as i32, end as i32);
                if start < end {
                    self.call::<bool>(this, EDITABLE, "DeleteText", vec![start.into(), end.into()]).await?;
                }
                // GTK wants the length in bytes. Qt counts UTF-16 units, and pads a text that has fewer.
                let length =
                    if self.toolkit == Toolkit::Qt { text.encode_utf16().count() } else { text.len() };
                self.call(
                    this,
                    EDITABLE,
                    "InsertText",
                    vec![start.into(), text.into(), (length as i32).into()],
                )
                .await?
            }
            Request::SetNumber(number) => Some(self.set_number(this, number).await?),
            Request::Select => Some(self.select(this).await?),
            Request::ScrollIntoView => Some(self.reveal(this).await?),
            Request::Scroll(right, down) => Some(self.scroll(this, (right, down)).await?),
        };
        Ok(done.unwrap_or(false))
    }

    async fn set_number(&self, this: At<'_>, number: f64) -> Result<bool, Fault> {
        let arguments = vec![VALUE.into(), "CurrentValue".into(), Value::Value(Box::new(number.into()))];
        Ok(self.call::<()>(this, PROPERTIES, "Set", arguments).await?.is_some())
    }

    async fn role(&self, this: At<'_>) -> Result<Option<Theirs>, Fault> {
        Ok(self
            .call::<u32>(this, ACCESSIBLE, "GetRole", vec![])
            .await?
            .and_then(|number| number.try_into().ok()))
    }

    async fn parent(&self, this: At<'_>) -> Result<Option<Object>, Fault> {
        let parent: Option<Object> = self.get(this, ACCESSIBLE, "Parent").await?;
        Ok(parent.filter(|parent| !bus::is_null(parent) && parent.1.as_str() != bus::ROOT))
    }

    async fn select(&self, this: At<'_>) -> Result<bool, Fault> {
        let Some(mut holder) = self.parent(this).await? else { return Ok(false) };
        // GTK 3 puts a menu between a combo box and its choices, and selecting in that only highlights.
        if self.role(at(&holder)).await? == Some(Theirs::Menu) {
            match self.parent(at(&holder)).await? {
                Some(combo) if self.role(at(&combo)).await? == Some(Theirs::ComboBox) => holder = combo,
                _ => return Ok(false),
            }
        }
        let Some(index @ 0..) = self.call::<i32>(this, ACCESSIBLE, "GetIndexInParent", vec![]).await? else {
            return Ok(false);
        };
        Ok(self.call(at(&holder), SELECTION, "SelectChild", vec![index.into()]).await?.unwrap_or(false))
    }

    /// The nearest scroll pane at or above a control, with its bars and whether each is the vertical one.
    async fn pane(&self, this: At<'_>) -> Result<Option<(Object, Vec<(Object, bool)>)>, Fault> {
        let mut next: Option<Object> = this.1.try_into().ok().map(|path| (this.0.into(), path));
        for _ in 0..30 {
            let Some(object) = next else { break };
            if self.role(at(&object)).await? == Some(Theirs::ScrollPane) {
                let mut bars = Vec::new();
                for child in self.children(at(&object)).await?.into_iter().take(8) {
                    if self.role(at(&child)).await? == Some(Theirs::ScrollBar) {
                        let vertical = self.states(at(&child)).await?.contains(State::Vertical);
                        // In GTK 4 the value is on a part of the bar.
                        let part =
                            self.children(at(&child)).await?.pop().filter(|_| self.toolkit == Toolkit::Gtk4);
                        bars.push((part.unwrap_or(child), vertical));
                    }
                }
                return Ok(Some((object, bars)));
            }
            next = self.parent(at(&object)).await?;
        }
        Ok(None)
    }

    /// Moves the bars of a pane by pixels, which is what GTK's bars count.
    async fn shift(&self, bars: &[(Object, bool)], (right, down): (f64, f64)) -> Result<bool, Fault> {
        let mut moved = false;
        for (bar, vertical) in bars {
            let by = if *vertical { down } else { right };
            if by != 0.0
                && let Some(now) = self.get::<f64>(at(bar), VALUE, "CurrentValue").await?
                && let Some(most) = self.get::<f64>(at(bar), VALUE, "MaximumValue").await?
            {
                self.set_number(at(bar), (now + by).min(most).max(0.0)).await?;
                moved |=
                    self.get::<f64>(at(bar), VALUE, "CurrentValue").await?.is_some_and(|then| then != now);
            }
        }
        Ok(moved)
    }

    async fn scroll(&self, this: At<'_>, (right, down): (f64, f64)) -> Result<bool, Fault> {
        let Some((pane, bars)) = self.pane(this).await? else { return Ok(false) };
        let Some(view) = self.extents(at(&pane)).await? else { return Ok(false) };
        let page = |length: i32| 0.9 * f64::from(length);
        self.shift(&bars, (right * page(view.width), down * page(view.height)))
            .await
            .map(|_| !bars.is_empty())
    }

    async fn reveal(&self, this: At<'_>) -> Result<bool, Fault> {
        if self.toolkit == Toolkit::Chromium {
            return Ok(self
                .call(this, COMPONENT, "ScrollTo", vec![(ScrollType::Anywhere as u32).into()])
                .await?
                .unwrap_or(false));
        }
        let Some((pane, bars)) = self.pane(this).await? else { return Ok(false) };
        let Some(view) = self.extents(at(&pane)).await? else { return Ok(false) };
        let mut own = self.extents(this).await?;
        // GTK 3 does not say where a control is until it is in view, so the pane is paged through. A
        // table's cell scrolls into view when it is given the focus.
        if own.is_none() && self.role(this).await? != Some(Theirs::TableCell) {
            let mut by = f64::MIN;
            while own.is_none() && (self.shift(&bars, (0.0, by)).await? || by < 0.0) {
                (own, by) = (self.extents(this).await?, f64::from(view.height));
            }
        }
        let Some(own) = own else { return Ok(false) };
        let beyond = |start: i32, end: i32, first: i32, last: i32| {
            f64::from(if start < first { start - first } else { (end - last).clamp(0, start - first) })
        };
        let right = beyond(own.x, own.right(), view.x, view.right());
        self.shift(&bars, (right, beyond(own.y, own.bottom(), view.y, view.bottom()))).await.map(|_| true)
    }
}
