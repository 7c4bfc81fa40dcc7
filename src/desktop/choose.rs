//! Making a choice: in a combo box, a list, a table, tabs or a menu, or with a check box.

use super::backend::{Input, Reach, Request};
use super::hands::{Done, Hands, Patience, RESPONSE, fail};
use super::keys::Key;
use super::render::quoted;
use super::target::plain;
use super::tree::{self, Node, Role};
use std::time::Duration;

const MOST_LISTED: usize = 30;
/// How long the list of a combo box takes to open and heed input.
const OPENING: Duration = Duration::from_millis(400);

fn options(holder: &Node) -> Vec<&Node> {
    use Role::*;
    let is_option =
        |node: &&Node| matches!(node.role, Item | Option | Tab | Radio | Cell) && !node.text().is_empty();
    holder.walk().skip(1).filter(is_option).collect()
}

/// The option of that name among a control's own.
fn option<'a>(holder: &'a Node, text: &str) -> Done<&'a Node> {
    let all = options(holder);
    let named =
        |same: &dyn Fn(&str) -> bool| all.iter().copied().filter(|it| same(it.text())).collect::<Vec<_>>();
    let exact = named(&|name| name == text);
    match if exact.is_empty() { named(&|name| plain(name) == plain(text)) } else { exact }[..] {
        [one] => Ok(one),
        [first, ..] if holder.role == Role::Combo => Ok(first),
        [] => {
            let mut names: Vec<String> =
                all.iter().take(MOST_LISTED).map(|it| quoted(it.text(), 60)).collect();
            names.extend((all.len() > MOST_LISTED).then(|| format!("and {} more", all.len() - MOST_LISTED)));
            fail(format!(
                "It has no such option. It has: {}.",
                if all.is_empty() { "none".into() } else { names.join(", ") }
            ))
        }
        ref several => {
            fail(format!("{} of its options are called that. Aim at one by `name` and `nth`.", several.len()))
        }
    }
}

impl Hands<'_> {
    /// The control that `select` with `text` comes down to. The tree is read deep enough to hold it.
    pub async fn option_of(&mut self, holder: &Node, text: &str) -> Done<Node> {
        if option(holder, text).is_err() {
            self.look(&Reach::Within(holder.handle.clone())).await?;
        }
        let mut holder = tree::find(&self.windows, &holder.handle).unwrap_or(holder).clone();
        // Some make their choices only when they open.
        if holder.role == Role::Combo && options(&holder).is_empty() {
            self.click(&holder).await?;
            tokio::time::sleep(OPENING).await;
            let patience = Patience::new(RESPONSE);
            while options(&holder).is_empty() && patience.lasts().await {
                self.look(&Reach::Showing).await?;
                let popups = self.windows.iter().filter(|top| top.role == Role::Popup);
                holder.children =
                    tree::find(&self.windows, &holder.handle).into_iter().chain(popups).cloned().collect();
            }
            if option(&holder, text).is_err() {
                self.keys(Input::Keys(vec![vec![Key::Escape]])).await?;
            }
        }
        option(&holder, text).cloned()
    }

    /// Makes an option the chosen one, and sees that it is.
    pub async fn choose(&mut self, option: &Node) -> Done {
        let path = tree::path(&self.windows, &option.handle);
        if let Some(combo) = path.iter().rev().skip(1).find(|holder| holder.role == Role::Combo) {
            return self.choose_in(&(*combo).clone(), option).await;
        }
        match option.role {
            Role::Checkbox | Role::Toggle | Role::Radio => return self.set_checked(option, true).await,
            Role::Tab | Role::Option | Role::Row | Role::Cell => {}
            _ => return self.press(option).await,
        }
        let chosen = |node: &Node| node.states.selected;
        let in_table = matches!(option.role, Role::Row | Role::Cell);
        let asked = self.ask(option, if in_table { Request::Focus } else { Request::Select }).await?;
        if !(asked && self.becomes(option, RESPONSE / 4, chosen).await?) {
            self.click(option).await?;
        }
        Ok(())
    }

    async fn choose_in(&mut self, combo: &Node, option: &Node) -> Done {
        let chosen = |now: &Node| now.walk().any(|it| it.role.takes_label() && it.text() == option.text());
        if option.states.closed {
            let asked = self.ask(option, Request::Select).await?
                || (option.role == Role::Item && self.ask(option, Request::Press).await?);
            if asked && self.becomes(combo, RESPONSE, chosen).await? {
                return Ok(());
            }
            self.click(combo).await?;
            tokio::time::sleep(OPENING).await;
        }
        // By keys, since toolkits misplace an open list. The choices passed on the way do not take effect.
        let before = options(combo).into_iter().take_while(|it| it.handle != option.handle);
        let downs = before.filter(|it| !it.states.disabled).map(|_| Key::Down);
        let keys = [Key::Home].into_iter().chain(downs).chain([Key::Enter]);
        self.keys(Input::Keys(keys.map(|key| vec![key]).collect())).await?;
        if self.becomes(combo, RESPONSE, chosen).await? {
            Ok(())
        } else {
            fail("It did not take that choice.")
        }
    }

    pub async fn set_checked(&self, node: &Node, checked: bool) -> Done {
        if node.states.checked != checked {
            self.press(node).await?;
        }
        let done = self.becomes(node, RESPONSE, |now| now.states.checked == checked).await?;
        if done { Ok(()) } else { fail("It did not change.") }
    }

    /// Waits for a control to meet a condition. One that has gone has done its work.
    async fn becomes(&self, node: &Node, limit: Duration, met: impl Fn(&Node) -> bool) -> Done<bool> {
        let patience = Patience::new(limit);
        while !tree::find(&self.read(&Reach::Showing).await?, &node.handle).is_none_or(&met) {
            if !patience.lasts().await {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// What `input` means to a check box.
pub fn truth(text: &str) -> Done<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" | "x" | "checked" => Ok(true),
        "false" | "no" | "off" | "0" | "" | "unchecked" => Ok(false),
        _ => fail("It takes true or false."),
    }
}
