//! The short numbers by which a model knows controls, given out as they are first shown.

use super::{Handle, Node, walk};
use std::collections::HashMap;

/// Ids that are remembered. Past this, old ones are forgotten, and never given out again.
const MAX_IDS: usize = 200_000;

/// Where in a tree an id was last shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum IdTarget {
    Control(Handle),
    /// The children of a control that were cut, from this one on.
    Rest {
        of: Handle,
        from: Handle,
    },
}

/// What an id stands for.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Target(IdTarget),
    Identity(u64),
}

impl Key {
    fn of(node: &Node) -> Self {
        node.identity.map_or_else(|| Self::Target(IdTarget::Control(node.handle.clone())), Self::Identity)
    }
}

#[derive(Default)]
pub struct Ids {
    given: HashMap<Key, (u32, IdTarget)>,
    last: u32,
}

impl Ids {
    pub fn of(&mut self, node: &Node) -> u32 {
        self.give(Key::of(node), IdTarget::Control(node.handle.clone()))
    }

    pub fn of_rest(&mut self, parent: &Node, first_cut: &Node) -> u32 {
        let rest = IdTarget::Rest { of: parent.handle.clone(), from: first_cut.handle.clone() };
        self.give(Key::Target(rest.clone()), rest)
    }

    fn give(&mut self, key: Key, target: IdTarget) -> u32 {
        if self.given.len() >= MAX_IDS {
            self.given.retain(|_, (id, _)| (self.last - *id) < MAX_IDS as u32 / 2);
        }
        let id = self.given.get(&key).map_or(self.last + 1, |(id, _)| *id);
        self.last = self.last.max(id);
        self.given.insert(key, (id, target));
        id
    }

    /// Passes a control's id on to what an edit has made of it.
    pub fn carry_over(&mut self, was: &Node, is: &Node) {
        if let Some(given) = self.given.remove(&Key::of(was)) {
            self.given.insert(Key::of(is), given);
        }
    }

    pub fn get(&self, id: u32) -> Option<IdTarget> {
        self.given.values().find(|(given, _)| *given == id).map(|(_, target)| target.clone())
    }

    /// The control that was shown with this id, wherever it is now.
    pub fn find<'a>(&self, id: u32, windows: &'a [Node]) -> Option<&'a Node> {
        let (key, _) = self.given.iter().find(|(_, (given, _))| *given == id)?;
        walk(windows).find(|node| Key::of(node) == *key)
    }

    /// What is now where this id was last shown, which may be another row.
    pub fn find_place<'a>(&self, id: u32, windows: &'a [Node]) -> Option<&'a Node> {
        let IdTarget::Control(handle) = self.get(id)? else { return None };
        super::find(windows, &handle)
    }
}
