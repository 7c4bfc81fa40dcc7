//! Getting text into and out of a control, exactly. What was entered is read back.

use super::action::ActionOutcome;
use super::driver::AppDriver;
use super::entered::{Value, shows_number};
use crate::desktop::backend::{Clipboard, ControlRequest, Input};
use crate::desktop::deadline::{Deadline, RESPONSE_TIMEOUT};
use crate::desktop::keys::{Key, shortcut};
use crate::desktop::result::{ToolResult, fail};
use crate::desktop::tree::render::quoted;
use crate::desktop::tree::{Node, Role};
use crate::protocol::ToolError;
use std::time::Duration;

/// A longer text is pasted rather than typed.
const MAX_TYPED: usize = 400;
/// How long an application has to fetch a clipboard, where its doing so cannot be seen.
const CLIPBOARD_FETCH_TIME: Duration = Duration::from_millis(500);

/// Whether a control that reads `held` has taken `wanted`.
fn same(role: Role, held: &str, wanted: &str) -> bool {
    match role {
        Role::Password => held.chars().count() == wanted.chars().count(),
        Role::Spin | Role::Slider => held == wanted || shows_number(held, wanted),
        _ => held == wanted,
    }
}

impl AppDriver<'_> {
    /// Replaces a field's text: through accessibility, else by keys, else through the clipboard, which
    /// no input method can alter.
    pub async fn enter(&mut self, node: &Node, text: &str) -> ToolResult {
        let text = &text.replace("\r\n", "\n");
        if let (Role::Spin | Role::Slider, Ok(number)) = (node.role, text.trim().parse::<f64>())
            && number.is_finite()
            && self.request(node, ControlRequest::SetNumber(number)).await?
            && (self.holds(node, text, RESPONSE_TIMEOUT / 4).await? || node.role == Role::Slider)
        {
            return self.confirm(node, text).await;
        }
        // Qt's spin boxes and the parts of a date take keys without saying that they are editable.
        if !node.states.editable && node.role != Role::Spin {
            return fail(if node.role == Role::Slider { "It takes a number." } else { "It is read-only." });
        }
        if text.contains('\n') && !node.states.multiline {
            return fail("It takes one line. To press Enter, use `key`.");
        }
        let delay = self.delay();
        if node.states.offscreen {
            self.request(node, ControlRequest::ScrollIntoView).await?;
        }
        if delay.is_zero() {
            // So that a key which follows goes here.
            let focused = match self.focus(node).await {
                Err(held @ ToolError::Blocked(_)) => return Err(held),
                focused => focused,
            };
            if self.request(node, ControlRequest::SetText(text)).await?
                && self.holds(node, text, RESPONSE_TIMEOUT / 4).await?
            {
                return Ok(());
            }
            focused?;
        }
        self.focus(node).await?;
        // A Tab would move the focus, and an Enter may send a message.
        if !text.contains(char::is_control) && (text.len() <= MAX_TYPED || !delay.is_zero()) {
            self.keys(Input::Keys(vec![shortcut('a'), vec![Key::Backspace]])).await?;
            self.type_text(text).await?;
            if self.holds(node, text, RESPONSE_TIMEOUT).await? {
                return Ok(());
            }
        }
        // A clipboard manager would keep a secret.
        if node.role != Role::Password && !self.has_secret(text) && !text.is_empty() {
            self.focus(node).await?;
            self.keys(Input::Keys(vec![shortcut('a')])).await?;
            self.paste_by_keys(text, self.holds(node, text, RESPONSE_TIMEOUT)).await?;
        }
        self.confirm(node, text).await
    }

    /// Enters a date or a time in a field that has a spin box for each part, the largest unit first.
    pub async fn enter_parts(&mut self, field: &Node, text: &str) -> ToolResult<ActionOutcome> {
        let parts: Vec<&Node> = field.children.iter().filter(|part| part.role == Role::Spin).collect();
        let numbers: Vec<&str> =
            text.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).collect();
        if !field.states.editable {
            return fail("Set each of its parts by itself.");
        }
        let year_is_late = numbers.iter().skip(1).any(|number| number.len() > 2);
        if !text.trim().is_empty() && (numbers.len() != parts.len() || year_is_late) {
            let names: Vec<String> = parts.iter().map(|part| quoted(&part.name, 40)).collect();
            return fail(format!(
                "It takes a number for each of {}, in this order, as in 2024-02-29. Or set each part by itself.",
                names.join(", ")
            ));
        }
        for (index, part) in parts.iter().enumerate() {
            self.focus(part).await?;
            let Some(number) = numbers.get(index) else {
                self.keys(Input::Keys(vec![vec![Key::Backspace]])).await?;
                continue;
            };
            self.type_text(number).await?;
            if !self.holds(part, number, RESPONSE_TIMEOUT).await? {
                return fail(format!("{} did not take {number}.", quoted(&part.name, 40)));
            }
            self.note_entered(part, Value::Text((*number).into()));
        }
        Ok(ActionOutcome::Chosen)
    }

    /// Selects the first place where `text` stands in a field or a document, or with no text all of a field.
    pub async fn select_text(&mut self, node: &Node, text: Option<&str>) -> ToolResult<ActionOutcome> {
        let holds_it = |it: &&Node| {
            it.role == Role::Field
                && it.value.as_deref().unwrap_or_default().contains(text.unwrap_or_default())
        };
        let Some(field) = node.walk().find(holds_it) else {
            return fail("No field or paragraph of it holds that text.");
        };
        let held = self.session.backend.text(field).await?.unwrap_or_default();
        let text = text.unwrap_or(&held);
        let Some(offset) = held.find(text) else { return fail("It does not hold that text.") };
        let start = held[..offset].chars().count();
        let range = start..start + text.chars().count();
        self.focus(field).await?;
        let asked = self.session.backend.select_text(field, range.clone()).await?;
        if asked && self.has_selection(field, &range).await? {
            return Ok(ActionOutcome::Chosen);
        }
        if range.end <= MAX_TYPED {
            let to_start =
                if cfg!(target_os = "macos") { [Key::Super, Key::Up] } else { [Key::Ctrl, Key::Home] };
            let moves = (0..range.end)
                .map(|at| if at < start { vec![Key::Right] } else { vec![Key::Shift, Key::Right] });
            self.keys(Input::Keys([to_start.to_vec()].into_iter().chain(moves).collect())).await?;
            if self.has_selection(field, &range).await? {
                return Ok(ActionOutcome::Chosen);
            }
        }
        fail("It did not take that selection.")
    }

    async fn has_selection(&self, field: &Node, range: &std::ops::Range<usize>) -> ToolResult<bool> {
        let deadline = Deadline::new(RESPONSE_TIMEOUT / 2);
        while self.session.backend.probe(field).await?.selection != *range {
            if !deadline.keep_waiting().await {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn delay(&self) -> Duration {
        Duration::from_millis(self.scope.run.gui.typing_delay_ms.into())
    }

    pub async fn type_text(&self, text: &str) -> ToolResult {
        if text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
            return fail("The text holds a control character, which cannot be typed.");
        }
        self.keys(Input::Text { text: text.into(), delay: self.delay() }).await
    }

    async fn holds(&self, node: &Node, text: &str, limit: Duration) -> ToolResult<bool> {
        let mut deadline = Deadline::new(limit);
        let mut longest = 0;
        loop {
            let held = self.session.backend.text(node).await?.unwrap_or_default();
            if same(node.role, &held, text) {
                return Ok(true);
            }
            // A slow application that is still taking the keys in has not failed.
            if held.len() > longest && held.len() < text.len() {
                deadline = Deadline::new(limit);
                longest = held.len();
            }
            if !deadline.keep_waiting().await {
                return Ok(false);
            }
        }
    }

    async fn confirm(&self, node: &Node, text: &str) -> ToolResult {
        match self.session.backend.text(node).await? {
            Some(held) if same(node.role, &held, text) => Ok(()),
            // What is left of a secret would not be recognised and masked.
            Some(held) if node.role != Role::Password && !self.has_secret(text) => {
                fail(format!("It holds {} instead.", quoted(&self.scope.run.secrets.mask(&held), 300)))
            }
            _ => {
                if !self.request(node, ControlRequest::SetText("")).await? {
                    self.keys(Input::Keys(vec![shortcut('a'), vec![Key::Backspace]])).await?;
                }
                fail("It did not take the text as given, and was emptied.")
            }
        }
    }

    /// Lends the clipboard until `arrived` is over, and puts back what it held.
    async fn paste_by_keys(&self, text: &str, arrived: impl Future<Output = ToolResult<bool>>) -> ToolResult {
        let desktop = &self.session.backend;
        let saved = desktop.clipboard().await?;
        desktop.set_clipboard(Clipboard { text: Some(text.into()), others: Vec::new() }).await?;
        let pasted = async { self.keys(Input::Keys(vec![shortcut('v')])).await.and(arrived.await) }.await;
        desktop.set_clipboard(saved).await?;
        pasted.map(drop)
    }

    /// Inserts `text`, or else what was last copied, at the caret.
    pub async fn paste(&mut self, node: Option<&Node>, text: Option<&str>) -> ToolResult {
        let copied = self.session.copied.clone();
        let text = match text.map(String::from).or(copied) {
            Some(text) => text,
            None if self.session.is_private() => {
                self.session.backend.clipboard().await?.text.unwrap_or_default()
            }
            None => {
                return fail("Nothing has been copied, and the user's clipboard is not used. Give `text`.");
            }
        };
        if let Some(node) = node {
            // Before the focus comes, which selects all of some fields.
            let place = self.session.backend.probe(node).await?.selection;
            self.focus(node).await?;
            if node.states.editable
                && self.request(node, ControlRequest::Replace(place.start, place.end, &text)).await?
            {
                return Ok(());
            }
        }
        if self.has_secret(&text) {
            return self.type_text(&text).await;
        }
        let fetched = async {
            tokio::time::sleep(CLIPBOARD_FETCH_TIME).await;
            Ok(true)
        };
        self.paste_by_keys(&text, fetched).await
    }

    /// Takes a control's selected text, or all of it. The user's clipboard keeps what it held.
    pub async fn copy(&mut self, node: Option<&Node>) -> ToolResult<String> {
        let probe = match node {
            Some(node) if node.role == Role::Password => return fail("A password cannot be copied."),
            Some(node) => self.session.backend.probe(node).await?,
            None => Default::default(),
        };
        let text = match (probe.text, node) {
            (Some(text), _) if probe.selection.is_empty() => text,
            (Some(text), _) => {
                let part: String =
                    text.chars().skip(probe.selection.start).take(probe.selection.len()).collect();
                // A part of a secret would not be recognised and masked.
                if self.has_secret(&text) { text } else { part }
            }
            (None, Some(node)) if node.children.is_empty() && !node.text().is_empty() => node.text().into(),
            (None, _) => match self.copy_by_keys(node).await? {
                Some(text) => text,
                None => return fail("Nothing was copied. Select something first."),
            },
        };
        if self.session.is_private() {
            self.session
                .backend
                .set_clipboard(Clipboard { text: Some(text.clone()), others: Vec::new() })
                .await?;
        }
        self.session.copied = Some(text.clone());
        Ok(text)
    }

    pub async fn copy_by_keys(&mut self, node: Option<&Node>) -> ToolResult<Option<String>> {
        if let Some(node) = node {
            self.focus(node).await?;
        }
        let desktop = &self.session.backend;
        let saved = desktop.clipboard().await?;
        desktop.set_clipboard(Clipboard::default()).await?;
        let copied = async {
            self.keys(Input::Keys(vec![shortcut('c')])).await?;
            let deadline = Deadline::new(RESPONSE_TIMEOUT);
            while deadline.keep_waiting().await {
                if let Some(text) = desktop.clipboard().await?.text {
                    return Ok(Some(text));
                }
            }
            ToolResult::Ok(None)
        };
        let copied = copied.await;
        desktop.set_clipboard(saved).await?;
        copied
    }
}
