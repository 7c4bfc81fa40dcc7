//! What every desktop back end must do, written once against the `Desktop` trait.
//!
//! On Linux each test runs on four headless desktops. Elsewhere it takes over the real one, and
//! `CREWHAND_TEST_APP` names the program to operate: one with the controls of `tests/apps/contract_gtk.py`.
#![allow(clippy::unwrap_used)]

mod rig;

use crewhand::contract::*;
use rig::{Rig, until};
use std::time::Duration;

macro_rules! suite {
    ($($test:ident),*) => {
        #[cfg(target_os = "linux")]
        suite!(@on x11: $($test),*);
        #[cfg(target_os = "linux")]
        suite!(@on sway: $($test),*);
        #[cfg(target_os = "linux")]
        suite!(@on wlroots: $($test),*);
        #[cfg(target_os = "linux")]
        suite!(@on gnome: $($test),*);
        #[cfg(not(target_os = "linux"))]
        suite!(@on native: $($test),*);
    };
    (@on $kind:ident: $($test:ident),*) => {
        mod $kind {
            $(#[test]
            fn $test() {
                super::rig::on(stringify!($kind), super::$test);
            })*
        }
    };
}

suite!(
    a_window_is_listed_until_its_process_ends,
    the_tree_has_each_control_and_no_password,
    requests_change_controls,
    a_change_is_announced,
    a_dialog_is_read_and_answered,
    an_item_of_a_closed_menu_is_reached,
    text_and_keys_arrive_exactly,
    each_gesture_of_the_pointer_arrives,
    a_picture_shows_a_control_where_it_is_located,
    a_window_behind_another_is_hidden_until_it_is_raised,
    the_clipboard_passes_text_both_ways,
    the_desktop_is_neither_locked_nor_stopped
);

async fn a_window_is_listed_until_its_process_ends(rig: &Rig<'_>) {
    let app = rig.app().await;
    let [window] = &app.windows[..] else { panic!("{app:?}") };
    assert!(window.title == "Contract" && window.active && app.root.is_some(), "{app:?}");
    assert_eq!(rig.desktop.lineage(app.pid)[..2], [app.pid, std::process::id()]);
    rig.kill();
    until(async || rig.listed().await.map_or(Ok(()), |app| Err(format!("{app:?} is listed")))).await;
    let left = rig.desktop.read(&app, &Reach::Showing).await;
    assert!(left == Err(Fault::Gone) || left == Ok(Vec::new()), "{left:?}");
}

async fn the_tree_has_each_control_and_no_password(rig: &Rig<'_>) {
    let (top, field) = rig.find(Reach::Showing, |node| node.role == Role::Field).await;
    assert_eq!((top.role, top.name.as_str()), (Role::Window, "Contract"));
    assert!(field.states.editable && field.value.as_deref() == Some(""), "{field:?}");
    let (agree, count) = (rig.named("Agree").await, rig.named("Count").await);
    assert!(agree.role == Role::Checkbox && !agree.states.checked, "{agree:?}");
    assert!(count.role == Role::Button && !count.states.disabled, "{count:?}");
    assert!(rig.named("Locked").await.states.disabled);
    assert_eq!(rig.first(Role::Combo).await.text(), "Red");
    assert_eq!(rig.first(Role::Slider).await.text(), "0");
    assert_eq!(rig.first(Role::Field).await.handle, field.handle);
    let password = rig.desktop.probe(&rig.first(Role::Password).await).await.unwrap();
    assert!(!format!("{top:?} {password:?}").contains("hunter2"));
}

async fn requests_change_controls(rig: &Rig<'_>) {
    let ask = async |node: &Node, request| assert!(rig.desktop.request(node, request).await.unwrap());
    let field = rig.field().await;
    ask(&field, Request::SetText("Zoë 王 one")).await;
    rig.holds(&field, "Zoë 王 one").await;
    // A back end may leave this to the keyboard.
    if rig.desktop.request(&field, Request::Replace(4, 5, "小明")).await.unwrap() {
        rig.holds(&field, "Zoë 小明 one").await;
    }
    ask(&rig.first(Role::Slider).await, Request::SetNumber(42.0)).await;
    rig.find(Reach::Showing, |node| node.role == Role::Slider && node.text() == "42").await;
    rig.press(&rig.named("Agree").await).await;
    rig.find(Reach::Showing, |node| node.name == "Agree" && node.states.checked).await;
    // On macOS a combo box has no choices until it is open.
    if !cfg!(target_os = "macos") {
        ask(&rig.find(Reach::All, |node| node.name == "Blue").await.1, Request::Select).await;
        rig.find(Reach::Showing, |node| node.role == Role::Combo && node.text() == "Blue").await;
    }
}

async fn a_change_is_announced(rig: &Rig<'_>) {
    let (count, mut events) = (rig.named("Count").await, rig.desktop.events(&rig.app().await));
    events.mark_unchanged();
    rig.press(&count).await;
    until(async || events.has_changed().unwrap().then_some(()).ok_or("no event came".into())).await;
    rig.says("count 1").await;
}

async fn a_dialog_is_read_and_answered(rig: &Rig<'_>) {
    rig.press(&rig.named("Ask").await).await;
    let (dialog, yes) = rig.find(Reach::Showing, |node| node.name == "Yes").await;
    assert_eq!((dialog.role, dialog.name.as_str()), (Role::Dialog, "Question"));
    until(async || {
        let app = rig.app().await;
        let shown = app.window_of(&dialog).is_some_and(|window| window.title == "Question" && window.active);
        shown.then_some(()).ok_or(format!("{app:?} has no such window"))
    })
    .await;
    rig.press(&yes).await;
    rig.says("answered").await;
}

async fn an_item_of_a_closed_menu_is_reached(rig: &Rig<'_>) {
    let shown = rig.desktop.read(&rig.app().await, &Reach::Showing).await.unwrap();
    assert!(walk(&shown).all(|node| node.name != "Ping"));
    let (_, ping) = rig.find(Reach::All, |node| node.name == "Ping").await;
    assert!(ping.role == Role::Item && ping.states.closed, "{ping:?}");
    if !rig.desktop.request(&ping, Request::Press).await.unwrap() {
        rig.click(&rig.named("File").await).await;
        rig.click(&rig.named("Ping").await).await;
    }
    rig.says("ping").await;
}

async fn text_and_keys_arrive_exactly(rig: &Rig<'_>) {
    // With more letters than a keyboard has keys to lend.
    let text = "Yz@{ß}|^`~ Привет ÄÉ 😀 ".chars().chain(('一'..).take(50)).collect::<String>();
    let field = rig.field().await;
    rig.send(Input::Text { text: text.clone(), delay: Duration::ZERO }).await;
    rig.holds(&field, &text).await;
    rig.send(Input::Keys(vec![shortcut('a')])).await;
    rig.send(Input::Keys(parse_keys("a b c Left Backspace shift+Right Delete D F5").unwrap())).await;
    rig.says("f5").await;
    rig.holds(&field, "aD").await;
}

async fn each_gesture_of_the_pointer_arrives(rig: &Rig<'_>) {
    let (x, y) = rig.place(&rig.named("Pad").await).await.centre();
    for (input, status) in [
        (Input::Click { at: (x - 80, y), button: Button::Left, times: 1 }, "click"),
        (Input::Click { at: (x - 40, y), button: Button::Left, times: 2 }, "double"),
        (Input::Click { at: (x, y), button: Button::Right, times: 1 }, "right"),
        (Input::Drag { from: (x + 20, y), to: (x + 80, y) }, "drag"),
        (Input::Wheel { at: (x, y), by: (0, 2) }, "wheel"),
    ] {
        rig.send(input).await;
        rig.says(status).await;
    }
    assert_eq!(rig.desktop.pointer().await.unwrap(), (x, y));
    assert!(!rig.desktop.receives(&rig.app().await, Some((-5000, y))).await.unwrap());
}

/// Waits until the corners of an area, two pixels in, are all red or all not.
async fn corners_are_red(rig: &Rig<'_>, area: Rect, expected: bool) {
    until(async || {
        let picture = rig.desktop.capture(Some(area), Some(&rig.app().await)).await.unwrap();
        assert_eq!(picture.dimensions(), (area.width as u32, area.height as u32));
        let (right, bottom) = (picture.width() - 3, picture.height() - 3);
        let corners = [(2, 2), (right, 2), (2, bottom), (right, bottom)].map(|(x, y)| picture[(x, y)].0);
        // A colour profile may shift it a little.
        let as_expected = corners.iter().all(|it| matches!(it, [200..=255, 0..80, 0..80]) == expected);
        as_expected.then_some(()).ok_or(format!("the corners of {area:?} are {corners:?}"))
    })
    .await;
}

async fn a_picture_shows_a_control_where_it_is_located(rig: &Rig<'_>) {
    let pad = rig.place(&rig.named("Pad").await).await;
    corners_are_red(rig, pad, true).await;
    corners_are_red(rig, pad.grown(4), false).await;
    let far = Rect { x: 100_000, ..pad };
    assert!(rig.desktop.capture(Some(far), Some(&rig.app().await)).await.is_err());
}

async fn a_window_behind_another_is_hidden_until_it_is_raised(rig: &Rig<'_>) {
    let pad = rig.place(&rig.named("Pad").await).await;
    let other = Rig::start(rig.desktop, rig.env).await;
    let app = rig.app().await;
    assert!(!app.windows[0].active && !rig.desktop.receives(&app, None).await.unwrap());
    let cover = other.app().await.windows[0].bounds;
    assert!(!rig.desktop.receives(&app, Some(cover.centre())).await.unwrap());
    // A picture of the one has nothing of the other, wherever that was put.
    let theirs = other.place(&other.named("Pad").await).await;
    if theirs.within(pad).is_none() && theirs.within(app.windows[0].bounds).is_none() {
        corners_are_red(rig, theirs, false).await;
    }
    rig.raise().await;
    corners_are_red(rig, pad, true).await;
    rig.click(&rig.named("Count").await).await;
    rig.says("count 1").await;
    other.says("ready").await;
}

async fn the_clipboard_passes_text_both_ways(rig: &Rig<'_>) {
    let field = rig.field().await;
    rig.desktop.set_clipboard(Clipboard { text: Some("déjà 王".into()), others: Vec::new() }).await.unwrap();
    rig.send(Input::Keys(vec![shortcut('v')])).await;
    rig.holds(&field, "déjà 王").await;
    rig.send(Input::Keys(vec![vec![Key::Char('!')], shortcut('a'), shortcut('c')])).await;
    until(async || match rig.desktop.clipboard().await.map(|clipboard| clipboard.text) {
        Ok(Some(text)) if text == "déjà 王!" => Ok(()),
        held => Err(format!("the clipboard holds {held:?}")),
    })
    .await;
}

async fn the_desktop_is_neither_locked_nor_stopped(rig: &Rig<'_>) {
    let presence = rig.desktop.presence().await.unwrap();
    assert!(!presence.locked && !presence.stopped, "{presence:?}");
}
