//! What every desktop back end must do, written once against the `Backend` trait.
//!
//! On Linux each test runs on four headless desktops and in a browser. Elsewhere it takes over the real one, and
//! `CREWHAND_TEST_APP` names the program to operate: one with the controls of `tests/apps/contract_gtk.py`.
#![allow(clippy::unwrap_used)]

mod test_app;

use crewhand::contract::*;
use std::time::Duration;
use test_app::{TestApp, until};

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
                super::test_app::on(stringify!($kind), super::$test);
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

// A browser is one application with one window, and a page has no items in a closed menu.
#[cfg(target_os = "linux")]
suite!(@on browser:
    the_tree_has_each_control_and_no_password,
    requests_change_controls,
    a_change_is_announced,
    a_dialog_is_read_and_answered,
    text_and_keys_arrive_exactly,
    each_gesture_of_the_pointer_arrives,
    a_picture_shows_a_control_where_it_is_located,
    the_clipboard_passes_text_both_ways,
    the_desktop_is_neither_locked_nor_stopped
);

/// Mutter shows an X11 window some time after X has it. It puts each one of these in the same place.
#[cfg(target_os = "linux")]
#[test]
fn on_gnome_a_click_on_a_window_that_has_only_just_appeared_arrives() {
    test_app::on("gnome", async |first: &TestApp| {
        let at = first.place(&first.named("Count").await).await.centre();
        first.kill();
        for _ in 0..5 {
            let next = TestApp::spawn(first.desktop, first.env);
            let app = App { pid: next.pid, ..App::default() };
            let is_there = async || next.desktop.receives(&app, Some(at)).await == Ok(true);
            until(async || is_there().await.then_some(()).ok_or("it has no window there".into())).await;
            next.send(Input::Click { at, button: Button::Left, times: 1 }).await;
            next.says("count 1").await;
        }
    });
}

async fn a_window_is_listed_until_its_process_ends(test_app: &TestApp<'_>) {
    let app = test_app.app().await;
    let [window] = &app.windows[..] else { panic!("{app:?}") };
    assert!(window.title == "Contract" && window.active && app.root.is_some(), "{app:?}");
    assert_eq!(test_app.desktop.ancestors(app.pid)[..2], [app.pid, std::process::id()]);
    test_app.kill();
    until(async || test_app.listed().await.map_or(Ok(()), |app| Err(format!("{app:?} is listed")))).await;
    let left = test_app.desktop.read(&app, &ReadDepth::Showing).await;
    assert!(left == Err(BackendError::Gone) || left == Ok(Vec::new()), "{left:?}");
}

async fn the_tree_has_each_control_and_no_password(test_app: &TestApp<'_>) {
    let (top, field) = test_app.find(ReadDepth::Showing, |node| node.role == Role::Field).await;
    assert_eq!((top.role, top.name.as_str()), (Role::Window, "Contract"));
    assert!(field.states.editable && field.value.as_deref() == Some(""), "{field:?}");
    let agree = test_app.named("Agree").await;
    let count = test_app.named("Count").await;
    assert!(agree.role == Role::Checkbox && !agree.states.checked, "{agree:?}");
    assert!(count.role == Role::Button && !count.states.disabled, "{count:?}");
    assert!(test_app.named("Locked").await.states.disabled);
    assert_eq!(test_app.first(Role::Combo).await.text(), "Red");
    assert_eq!(test_app.first(Role::Slider).await.text(), "0");
    assert_eq!(test_app.first(Role::Field).await.handle, field.handle);
    let password = test_app.desktop.probe(&test_app.first(Role::Password).await).await.unwrap();
    assert!(!format!("{top:?} {password:?}").contains("hunter2"));
}

async fn requests_change_controls(test_app: &TestApp<'_>) {
    let ask = async |node: &Node, request| assert!(test_app.desktop.request(node, request).await.unwrap());
    let field = test_app.field().await;
    ask(&field, ControlRequest::SetText("Zoë 王 one")).await;
    test_app.holds(&field, "Zoë 王 one").await;
    // A back end may leave this to the keyboard.
    if test_app.desktop.request(&field, ControlRequest::Replace(4, 5, "小明")).await.unwrap() {
        test_app.holds(&field, "Zoë 小明 one").await;
    }
    ask(&test_app.first(Role::Slider).await, ControlRequest::SetNumber(42.0)).await;
    test_app.find(ReadDepth::Showing, |node| node.role == Role::Slider && node.text() == "42").await;
    test_app.press(&test_app.named("Agree").await).await;
    test_app.find(ReadDepth::Showing, |node| node.name == "Agree" && node.states.checked).await;
    // On macOS a combo box has no choices until it is open.
    if !cfg!(target_os = "macos") {
        ask(&test_app.find(ReadDepth::All, |node| node.name == "Blue").await.1, ControlRequest::Select).await;
        test_app.find(ReadDepth::Showing, |node| node.role == Role::Combo && node.text() == "Blue").await;
    }
}

async fn a_change_is_announced(test_app: &TestApp<'_>) {
    let count = test_app.named("Count").await;
    let mut events = test_app.desktop.events(&test_app.app().await);
    events.mark_unchanged();
    test_app.press(&count).await;
    until(async || events.has_changed().unwrap().then_some(()).ok_or("no event came".into())).await;
    test_app.says("count 1").await;
}

async fn a_dialog_is_read_and_answered(test_app: &TestApp<'_>) {
    test_app.press(&test_app.named("Ask").await).await;
    let (dialog, yes) = test_app.find(ReadDepth::Showing, |node| matches!(&*node.name, "Yes" | "OK")).await;
    assert_eq!((dialog.role, dialog.name.as_str()), (Role::Dialog, "Question"));
    until(async || {
        let app = test_app.app().await;
        let shown = app.window_of(&dialog).is_some_and(|window| window.title == "Question" && window.active);
        shown.then_some(()).ok_or(format!("{app:?} has no such window"))
    })
    .await;
    test_app.press(&yes).await;
    test_app.says("answered").await;
}

async fn an_item_of_a_closed_menu_is_reached(test_app: &TestApp<'_>) {
    let shown = test_app.desktop.read(&test_app.app().await, &ReadDepth::Showing).await.unwrap();
    assert!(walk(&shown).all(|node| node.name != "Ping"));
    let (_, ping) = test_app.find(ReadDepth::All, |node| node.name == "Ping").await;
    assert!(ping.role == Role::Item && ping.states.closed, "{ping:?}");
    if !test_app.desktop.request(&ping, ControlRequest::Press).await.unwrap() {
        test_app.click(&test_app.named("File").await).await;
        test_app.click(&test_app.named("Ping").await).await;
    }
    test_app.says("ping").await;
}

async fn text_and_keys_arrive_exactly(test_app: &TestApp<'_>) {
    // With more letters than a keyboard has keys to lend.
    let text = "Yz@{ß}|^`~ Привет ÄÉ 😀 ".chars().chain(('一'..).take(50)).collect::<String>();
    let field = test_app.field().await;
    test_app.send(Input::Text { text: text.clone(), delay: Duration::ZERO }).await;
    test_app.holds(&field, &text).await;
    test_app.send(Input::Keys(vec![shortcut('a')])).await;
    test_app.send(Input::Keys(parse_keys("a b c Left Backspace shift+Right Delete D F5").unwrap())).await;
    test_app.says("f5").await;
    test_app.holds(&field, "aD").await;
}

async fn each_gesture_of_the_pointer_arrives(test_app: &TestApp<'_>) {
    let (x, y) = test_app.place(&test_app.named("Pad").await).await.centre();
    for (input, status) in [
        (Input::Click { at: (x - 80, y), button: Button::Left, times: 1 }, "click"),
        (Input::Click { at: (x - 40, y), button: Button::Left, times: 2 }, "double"),
        (Input::Click { at: (x, y), button: Button::Right, times: 1 }, "right"),
        (Input::Drag { from: (x + 20, y), via: Vec::new(), to: (x + 80, y) }, "drag"),
        (Input::Wheel { at: (x, y), by: (0, 2) }, "wheel"),
    ] {
        test_app.send(input).await;
        test_app.says(status).await;
    }
    assert_eq!(test_app.desktop.pointer().await.unwrap(), (x, y));
    assert!(!test_app.desktop.receives(&test_app.app().await, Some((-5000, y))).await.unwrap());
}

/// Waits until the corners of an area, two pixels in, are all red or all not.
async fn corners_are_red(test_app: &TestApp<'_>, area: Rect, expected: bool) {
    until(async || {
        let picture = test_app.desktop.capture(Some(area), Some(&test_app.app().await)).await.unwrap();
        assert_eq!(picture.dimensions(), (area.width as u32, area.height as u32));
        let right = picture.width() - 3;
        let bottom = picture.height() - 3;
        let corners = [(2, 2), (right, 2), (2, bottom), (right, bottom)].map(|(x, y)| picture[(x, y)].0);
        // A colour profile may shift it a little.
        let as_expected = corners.iter().all(|it| matches!(it, [200..=255, 0..80, 0..80]) == expected);
        as_expected.then_some(()).ok_or(format!("the corners of {area:?} are {corners:?}"))
    })
    .await;
}

async fn a_picture_shows_a_control_where_it_is_located(test_app: &TestApp<'_>) {
    let pad = test_app.place(&test_app.named("Pad").await).await;
    corners_are_red(test_app, pad, true).await;
    corners_are_red(test_app, pad.grown(4), false).await;
    let far = Rect { x: 100_000, ..pad };
    assert!(test_app.desktop.capture(Some(far), Some(&test_app.app().await)).await.is_err());
}

async fn a_window_behind_another_is_hidden_until_it_is_raised(test_app: &TestApp<'_>) {
    let pad = test_app.place(&test_app.named("Pad").await).await;
    let other = TestApp::start(test_app.desktop, test_app.env).await;
    let app = test_app.app().await;
    assert!(!app.windows[0].active && !test_app.desktop.receives(&app, None).await.unwrap());
    let cover = other.app().await.windows[0].bounds;
    assert!(!test_app.desktop.receives(&app, Some(cover.centre())).await.unwrap());
    // A picture of the one has nothing of the other, wherever that was put.
    let theirs = other.place(&other.named("Pad").await).await;
    if theirs.within(pad).is_none() && theirs.within(app.windows[0].bounds).is_none() {
        corners_are_red(test_app, theirs, false).await;
    }
    test_app.raise().await;
    corners_are_red(test_app, pad, true).await;
    test_app.click(&test_app.named("Count").await).await;
    test_app.says("count 1").await;
    other.says("ready").await;
}

async fn the_clipboard_passes_text_both_ways(test_app: &TestApp<'_>) {
    let field = test_app.field().await;
    test_app
        .desktop
        .set_clipboard(Clipboard { text: Some("déjà 王".into()), others: Vec::new() })
        .await
        .unwrap();
    test_app.send(Input::Keys(vec![shortcut('v')])).await;
    test_app.holds(&field, "déjà 王").await;
    test_app.send(Input::Keys(vec![vec![Key::Char('!')], shortcut('a'), shortcut('c')])).await;
    until(async || match test_app.desktop.clipboard().await.map(|clipboard| clipboard.text) {
        Ok(Some(text)) if text == "déjà 王!" => Ok(()),
        held => Err(format!("the clipboard holds {held:?}")),
    })
    .await;
}

async fn the_desktop_is_neither_locked_nor_stopped(test_app: &TestApp<'_>) {
    let presence = test_app.desktop.presence().await.unwrap();
    assert!(!presence.locked && !presence.stopped, "{presence:?}");
}
