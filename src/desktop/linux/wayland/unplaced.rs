//! Windows that only their applications tell of, through accessibility. Nobody says where they are.

use super::super::bus::{self, ACCESSIBLE, Bus, COMPONENT, Object, at};
use super::super::display::Client;
use super::super::{NAMING, roles};
use super::NATIVE;
use crate::desktop::backend::Fault;
use crate::desktop::tree::{Rect, Role, Window};
use crate::protocol::lock;
use atspi::State;
use futures::future::{join_all, try_join_all};
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

/// The place that such a window is given, far off any screen.
const NOWHERE: i32 = -1_000_000;

/// Whether a point or an area that starts at `x` is in such a window.
pub fn is_nowhere(x: i32) -> bool {
    x < NOWHERE / 2
}

pub struct Unplaced {
    bus: Arc<Bus>,
    ids: RandomState,
    /// The windows as last listed, with their processes.
    known: Mutex<Vec<(u32, Window, Object)>>,
}

impl Unplaced {
    pub fn new(bus: Arc<Bus>) -> Self {
        Self { bus, ids: RandomState::new(), known: Mutex::default() }
    }

    /// The windows of all processes but those of `placed`.
    pub async fn clients(&self, placed: &[Client]) -> Result<Vec<Client>, Fault> {
        let mut roots: HashMap<u32, Object> =
            self.bus.roots().await?.into_iter().map(|(root, pid)| (pid, root)).collect();
        roots.retain(|pid, _| placed.iter().all(|client| client.pid != *pid));
        let listing = roots.iter().map(|(pid, root)| async move {
            match tokio::time::timeout(NAMING, self.windows(*pid, root)).await {
                Ok(windows) => windows.unwrap_or_default(),
                // A frozen application is listed as it was last seen, but is not believed to have the keyboard.
                Err(_) => {
                    let mut last: Vec<_> =
                        lock(&self.known).iter().filter(|it| it.0 == *pid).cloned().collect();
                    last.extend(last.is_empty().then(|| (*pid, self.window(root), root.clone())));
                    last.iter_mut().for_each(|(_, window, _)| window.active = false);
                    last
                }
            }
        });
        let mut known: Vec<_> = join_all(listing).await.into_iter().flatten().collect();
        known.sort_by_cached_key(|(pid, window, _)| (window.active, *pid));
        let clients =
            known.iter().map(|(pid, it, _)| Client { window: it.clone(), pid: *pid, class: Vec::new() });
        let clients = clients.collect();
        *lock(&self.known) = known;
        Ok(clients)
    }

    fn window(&self, top: &Object) -> Window {
        let bounds = Rect { x: NOWHERE, y: NOWHERE, width: 1, height: 1 };
        Window { id: self.ids.hash_one(bus::handle(top)) | NATIVE, bounds, ..Window::default() }
    }

    async fn windows(&self, pid: u32, root: &Object) -> Result<Vec<(u32, Window, Object)>, Fault> {
        let peer = &self.bus.peer(&root.0).await?;
        let tops = peer.children(at(root)).await?.into_iter().map(|top| async move {
            let this = at(&top);
            let role = peer.call::<u32>(this, ACCESSIBLE, "GetRole", vec![]);
            let (role, states, title, size) =
                tokio::try_join!(role, peer.states(this), peer.name(this), peer.extents(this))?;
            let role = role.and_then(|number| roles::role(number, states));
            let shown = states.contains(State::Showing)
                && role.is_some_and(|role| !matches!(role, Role::Popup | Role::Menu | Role::List));
            Ok::<_, Fault>(size.filter(|_| shown).map(|size| {
                let bounds = Rect { x: NOWHERE, y: NOWHERE, ..size };
                let window =
                    Window { title, bounds, active: states.contains(State::Active), ..self.window(&top) };
                (pid, window, top.clone())
            }))
        });
        Ok(try_join_all(tops).await?.into_iter().flatten().collect())
    }

    fn object(&self, id: u64) -> Result<Object, Fault> {
        lock(&self.known).iter().find(|it| it.1.id == id).map(|it| it.2.clone()).ok_or(Fault::Gone)
    }

    pub async fn is_active(&self, id: u64) -> Result<bool, Fault> {
        let top = self.object(id)?;
        Ok(self.bus.peer(&top.0).await?.states(at(&top)).await?.contains(State::Active))
    }

    /// Has the application ask for the keyboard, which a compositor may refuse it.
    pub async fn raise(&self, id: u64) -> Result<(), Fault> {
        let top = self.object(id)?;
        self.bus.peer(&top.0).await?.call::<bool>(at(&top), COMPONENT, "GrabFocus", vec![]).await.map(drop)
    }
}
