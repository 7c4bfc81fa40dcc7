//! The fuzz target for what a model aims at.

use super::actions::action::Action;
use super::actions::cell_range::CellRange;
use super::actions::target;
use super::backend::browser::address::Address;
use super::session::screenshot::region;
use super::tree::Role;
use super::tree::build::{leaf, node};
use super::tree::ids::Ids;

/// A range of cells, a page's address or size, a screenshot's region, or an action as JSON.
pub fn gui_target(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Some(range) = CellRange::parse(&text) {
        assert_eq!(CellRange::parse(&range.to_string()), Some(range));
    }
    let folder = std::env::temp_dir();
    for address in [Address::parse(&text, None, &folder), Address::parse("a:1", Some(&text), &folder)] {
        assert!(address.ok().is_none_or(|it| ["http", "https", "file"].contains(&it.url.scheme())));
    }
    drop(region(&text.as_ref().into()));

    let Ok(action) = serde_json::from_str::<Action>(&text) else { return };
    drop(action.to_string());
    if action.check().is_ok() {
        let _ = action.timeout();
    }
    let windows = [node(Role::Window, "a", [leaf(Role::Button, "b"), leaf(Role::Field, "b")])];
    let mut ids = Ids::default();
    if let Err(error) = target::resolve(&windows, &action.target, action.action, &ids) {
        drop(target::explain(&error, &windows, &action.target, &mut ids));
    }
}
