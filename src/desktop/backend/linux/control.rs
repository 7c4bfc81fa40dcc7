//! Asking one control to do something through accessibility.

use super::bus::{self, ACCESSIBLE, AppConnection, At, Object, Pointing, Toolkit, at, call};
use super::web::EMBEDDED;
use crate::desktop::backend::{BackendError, ControlContent, ControlRequest, control_gone};
use crate::desktop::tree::{Node, Rect, Role};
use crate::sys::lock;
use atspi::proxy::accessible::AccessibleProxy;
use atspi::proxy::action::ActionProxy;
use atspi::proxy::component::ComponentProxy;
use atspi::proxy::editable_text::EditableTextProxy;
use atspi::proxy::selection::SelectionProxy;
use atspi::proxy::text::TextProxy;
use atspi::proxy::value::ValueProxy;
use atspi::{Role as AtspiRole, ScrollType, State};

/// The names under which toolkits offer what a click does.
const PRESSES: [&str; 10] =
    ["click", "press", "activate", "toggle", "jump", "check", "uncheck", "select", "open", "showmenu"];

impl AppConnection {
    /// The object behind a handle. A row stands for its first cell.
    pub async fn object(&self, node: &Node) -> Result<Object, BackendError> {
        let mut parts = node.handle.split(' ');
        let (Some(owner), Some(path)) = (parts.next(), parts.next()) else { return Err(control_gone()) };
        match parts.filter_map(|number| number.parse().ok()).collect::<Vec<i32>>()[..] {
            [row, column] => self.cell((owner, path), row, column).await?.ok_or_else(control_gone),
            [row, column, part] => {
                let cell = self.cell((owner, path), row, column).await?.ok_or_else(control_gone)?;
                self.child(at(&cell), part).await
            }
            [index] => self.child((owner, path), index).await,
            _ => Ok((owner.into(), path.try_into().map_err(|_| control_gone())?)),
        }
    }

    async fn child(&self, parent: At<'_>, index: i32) -> Result<Object, BackendError> {
        let child = self.call_lenient(parent, ACCESSIBLE, "GetChildAtIndex", &index).await?;
        child.filter(|child| !bus::is_null(child)).ok_or_else(control_gone)
    }

    /// See [`ControlContent::text`].
    pub async fn content(&self, this: At<'_>, role: Role) -> Result<Option<String>, BackendError> {
        match role {
            Role::Password => {
                let length: Option<i32> = call!(self, this, TextProxy.character_count()).await?;
                Ok(length.map(|length| "*".repeat(length.clamp(0, 1 << 20) as usize)))
            }
            Role::Slider => self.number(this).await,
            Role::Spin => self.spin_text(this, self.states(this).await?).await,
            _ => self.whole_text(this, i32::MAX).await,
        }
    }

    pub async fn probe(&self, this: At<'_>, role: Role) -> Result<ControlContent, BackendError> {
        let focused = self.states(this).await?.contains(State::Focused);
        let text = self.content(this, role).await?;
        let mut selection = 0..0;
        if text.is_some() {
            let caret = call!(self, this, TextProxy.caret_offset()).await?.unwrap_or(0);
            let selected: Option<(i32, i32)> = call!(self, this, TextProxy.get_selection(0)).await?;
            let (start, end) = selected.filter(|(start, end)| start != end).unwrap_or((caret, caret));
            selection = start.min(end).max(0) as usize..start.max(end).max(0) as usize;
        }
        Ok(ControlContent { focused, text, selection })
    }

    pub async fn request(
        &self,
        this: At<'_>,
        role: Role,
        request: ControlRequest<'_>,
    ) -> Result<bool, BackendError> {
        let pointing = *lock(&self.pointing);
        let clickable =
            pointing == Pointing::Anywhere || (pointing == Pointing::OutsideMenus && role != Role::Item);
        let done = match request {
            // Swing reports a wrong place for whatever is in a menu.
            ControlRequest::Press
                if self.toolkit == Toolkit::Java
                    && matches!(role, Role::Item | Role::Menu)
                    && self.is_in_menu(this).await? =>
            {
                if role == Role::Item {
                    self.close_menus_above(this).await?;
                }
                Some(self.press_if_offered(this).await?)
            }
            // An expander takes clicks only on its label, and its middle may be far from that.
            ControlRequest::Press
                if self.toolkit == Toolkit::Other
                    && role == Role::Toggle
                    && self.states(this).await?.contains(State::Expandable) =>
            {
                Some(self.press_if_offered(this).await?)
            }
            // See `presses` for why GTK 3's controls are better clicked.
            ControlRequest::Press if self.toolkit == Toolkit::Other && clickable => None,
            // Their actions leave the focus where it is, so a field would not store its text first.
            ControlRequest::Press
                if matches!(self.toolkit, Toolkit::Firefox | Toolkit::Java) && clickable =>
            {
                None
            }
            ControlRequest::Press => Some(self.press_if_offered(this).await?),
            ControlRequest::Focus => call!(self, this, ComponentProxy.grab_focus()).await?,
            ControlRequest::SetText(text) => {
                call!(self, this, EditableTextProxy.set_text_contents(text)).await?
            }
            ControlRequest::Replace(start, end, text) => {
                let start = start as i32;
                let end = end as i32;
                if start < end {
                    call!(self, this, EditableTextProxy.delete_text(start, end)).await?;
                }
                // GTK wants the length in bytes. Qt counts UTF-16 units, and pads a text that has fewer.
                let length =
                    if self.toolkit == Toolkit::Qt { text.encode_utf16().count() } else { text.len() };
                call!(self, this, EditableTextProxy.insert_text(start, text, length as i32)).await?
            }
            ControlRequest::SetNumber(number) => Some(self.set_number(this, number).await?),
            ControlRequest::Select => Some(self.select(this).await?),
            ControlRequest::ScrollIntoView => Some(self.reveal(this).await?),
            ControlRequest::Scroll(right, down) => Some(self.scroll(this, (right, down)).await?),
        };
        Ok(done.unwrap_or(false))
    }

    pub async fn press_if_offered(&self, this: At<'_>) -> Result<bool, BackendError> {
        let name: Option<String> = match call!(self, this, ActionProxy.n_actions()).await? {
            Some(1..) => call!(self, this, ActionProxy.get_name(0)).await?,
            _ => None,
        };
        let presses = name.is_some_and(|name| PRESSES.contains(&name.to_lowercase().as_str()));
        Ok(presses && self.press(this).await?)
    }

    pub async fn select_text(&self, this: At<'_>, start: i32, end: i32) -> Result<bool, BackendError> {
        // The offsets count the text of embedded children, and the toolkit's do not.
        if self.toolkit.is_web() && self.text(this, i32::MAX).await?.is_some_and(|it| it.contains(EMBEDDED)) {
            return Ok(false);
        }
        let done = match call!(self, this, TextProxy.get_n_selections()).await? {
            Some(1..) => call!(self, this, TextProxy.set_selection(0, start, end)).await?,
            _ => call!(self, this, TextProxy.add_selection(start, end)).await?,
        };
        Ok(done.is_some())
    }

    async fn set_number(&self, this: At<'_>, number: f64) -> Result<bool, BackendError> {
        Ok(call!(self, this, ValueProxy.set_current_value(number)).await?.is_some())
    }

    pub async fn role(&self, this: At<'_>) -> Result<Option<AtspiRole>, BackendError> {
        Ok(self
            .call_lenient::<u32>(this, ACCESSIBLE, "GetRole", &())
            .await?
            .and_then(|number| number.try_into().ok()))
    }

    async fn parent(&self, this: At<'_>) -> Result<Option<Object>, BackendError> {
        let parent = call!(self, this, AccessibleProxy.parent()).await?;
        let parent = parent.and_then(|it| Some((it.name_as_str()?.to_owned(), it.path().clone().into())));
        Ok(parent.filter(|parent| !bus::is_null(parent) && parent.1.as_str() != bus::ROOT))
    }

    async fn is_in_menu(&self, this: At<'_>) -> Result<bool, BackendError> {
        let Some(parent) = self.parent(this).await? else { return Ok(false) };
        Ok(self.role(at(&parent)).await? == Some(AtspiRole::Menu))
    }

    /// The nearest control of a role that holds this one.
    async fn ancestor(&self, this: At<'_>, role: AtspiRole) -> Result<Option<Object>, BackendError> {
        let mut next = self.parent(this).await?;
        for _ in 0..30 {
            let Some(object) = next else { break };
            if self.role(at(&object)).await? == Some(role) {
                return Ok(Some(object));
            }
            next = self.parent(at(&object)).await?;
        }
        Ok(None)
    }

    /// The action of a Swing item leaves its menu open, which would swallow the next click.
    async fn close_menus_above(&self, item: At<'_>) -> Result<(), BackendError> {
        if let Some(bar) = self.ancestor(item, AtspiRole::MenuBar).await? {
            call!(self, at(&bar), SelectionProxy.clear_selection()).await?;
        }
        Ok(())
    }

    /// How much lower a control of LibreOffice is than it says. Until the pointer has moved over the window, those
    /// that it draws by itself leave out the menu bar. The pane that holds them really ends where the window does.
    pub async fn misplacement(&self, this: At<'_>, window: Rect) -> Result<i32, BackendError> {
        if !self.is_libreoffice() {
            return Ok(0);
        }
        let attributes = call!(self, this, AccessibleProxy.get_attributes()).await?.unwrap_or_default();
        if attributes.get("toolkit").is_some_and(|toolkit| toolkit == "gtk") {
            return Ok(0);
        }
        let Some(pane) = self.ancestor(this, AtspiRole::RootPane).await? else { return Ok(0) };
        let pane = self.extents(at(&pane)).await?.filter(|pane| pane.width == window.width);
        Ok(pane.map_or(0, |pane| (window.bottom() - pane.bottom()).max(0)))
    }

    async fn select(&self, this: At<'_>) -> Result<bool, BackendError> {
        let Some(mut container) = self.parent(this).await? else { return Ok(false) };
        if self.toolkit == Toolkit::Java
            && let Some(combo) = self.combo_above(&container).await?
        {
            container = combo;
        }
        // GTK 3 puts a menu between a combo box and its choices, and selecting in that only highlights.
        if self.toolkit != Toolkit::Firefox && self.role(at(&container)).await? == Some(AtspiRole::Menu) {
            match self.parent(at(&container)).await? {
                Some(combo) if self.role(at(&combo)).await? == Some(AtspiRole::ComboBox) => container = combo,
                _ => return Ok(false),
            }
        }
        let Some(index @ 0..) = call!(self, this, AccessibleProxy.get_index_in_parent()).await? else {
            return Ok(false);
        };
        Ok(call!(self, at(&container), SelectionProxy.select_child(index)).await?.unwrap_or(false))
    }

    /// Swing keeps the list of a combo box in a viewport, a scroll pane and a popup.
    async fn combo_above(&self, list: &Object) -> Result<Option<Object>, BackendError> {
        let mut object = list.clone();
        for _ in 0..4 {
            let Some(parent) = self.parent(at(&object)).await? else { break };
            if self.role(at(&parent)).await? == Some(AtspiRole::ComboBox) {
                return Ok(Some(parent));
            }
            object = parent;
        }
        Ok(None)
    }

    /// The nearest scroll pane at or above a control, with its bars and whether each is the vertical one.
    async fn pane(&self, this: At<'_>) -> Result<Option<(Object, Vec<(Object, bool)>)>, BackendError> {
        let mut next: Option<Object> = this.1.try_into().ok().map(|path| (this.0.into(), path));
        for _ in 0..30 {
            let Some(object) = next else { break };
            if self.role(at(&object)).await? == Some(AtspiRole::ScrollPane) {
                let mut bars = Vec::new();
                for child in self.children(at(&object)).await?.into_iter().take(8) {
                    if self.role(at(&child)).await? == Some(AtspiRole::ScrollBar) {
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
    async fn shift(&self, bars: &[(Object, bool)], (right, down): (f64, f64)) -> Result<bool, BackendError> {
        let mut moved = false;
        for (bar, vertical) in bars {
            let by = if *vertical { down } else { right };
            if by != 0.0
                && let Some(now) = call!(self, at(bar), ValueProxy.current_value()).await?
                && let Some(most) = call!(self, at(bar), ValueProxy.maximum_value()).await?
            {
                self.set_number(at(bar), (now + by).min(most).max(0.0)).await?;
                moved |=
                    call!(self, at(bar), ValueProxy.current_value()).await?.is_some_and(|then| then != now);
            }
        }
        Ok(moved)
    }

    async fn scroll(&self, this: At<'_>, (right, down): (f64, f64)) -> Result<bool, BackendError> {
        let Some((pane, bars)) = self.pane(this).await? else { return Ok(false) };
        let Some(view) = self.extents(at(&pane)).await? else { return Ok(false) };
        let page = |length: i32| 0.9 * f64::from(length);
        self.shift(&bars, (right * page(view.width), down * page(view.height)))
            .await
            .map(|_| !bars.is_empty())
    }

    async fn reveal(&self, this: At<'_>) -> Result<bool, BackendError> {
        if self.toolkit.is_web() {
            return Ok(call!(self, this, ComponentProxy.scroll_to(ScrollType::Anywhere))
                .await?
                .unwrap_or(false));
        }
        let Some((pane, bars)) = self.pane(this).await? else { return Ok(false) };
        let Some(view) = self.extents(at(&pane)).await? else { return Ok(false) };
        let mut own = self.extents(this).await?;
        // GTK 3 does not say where a control is until it is in view, so the pane is paged through. A
        // table's cell scrolls into view when it is given the focus.
        if own.is_none() && self.role(this).await? != Some(AtspiRole::TableCell) {
            let mut by = f64::MIN;
            while own.is_none() && (self.shift(&bars, (0.0, by)).await? || by < 0.0) {
                own = self.extents(this).await?;
                by = f64::from(view.height);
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
