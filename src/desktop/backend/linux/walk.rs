//! Reading an application's tree. All calls that do not depend on each other are under way at once,
//! what is hidden is not entered, and a control is asked only for what its role can have.

use super::bus::{self, ACCESSIBLE, AppConnection, At, Object, SELECTION, Toolkit, at, call};
use super::cache::{self, Cache};
use super::properties::MAX_TEXT_CHARACTERS;
use super::roles;
use super::web::{self, EMBEDDED};
use crate::desktop::backend::{BackendError, BackendFuture, ReadDepth};
use crate::desktop::tree::{self, Handle, Node, Role};
use atspi::proxy::accessible::AccessibleProxy;
use atspi::{RelationType, Role as AtspiRole, State, StateSet};
use futures::future::try_join_all;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A tree that is deeper or larger than this is cut, so that one with a cycle ends.
const MAX_DEPTH: usize = 100;
pub const MAX_NODES: usize = 60_000;
/// How many children of one control are read beyond those in view.
const OUT_OF_VIEW: usize = 200;

pub struct Walk<'a> {
    pub peer: &'a AppConnection,
    read_depth: &'a ReadDepth,
    cache: Cache,
    visited: AtomicUsize,
}

/// What a node inherits from its ancestors.
#[derive(Clone, Copy, Default)]
pub struct Inherited {
    depth: usize,
    parent: Role,
    scrolls: bool,
    in_page: bool,
    /// In a menu or a combo box.
    choices: bool,
    closed: bool,
    pub deep: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Showing,
    ScrolledAway,
    /// In a closed menu or list of choices.
    Closed,
}

impl Inherited {
    /// `None` for a control that is left out as hidden.
    fn visibility(self, states: StateSet, toolkit: Toolkit) -> Option<Visibility> {
        let visible = states.contains(State::Visible);
        let showing = match toolkit {
            // These say that the list of a combo box is showing, open or not.
            Toolkit::Qt if self.parent == Role::Combo && !states.contains(State::Editable) => false,
            Toolkit::Firefox if self.parent == Role::Combo && !states.contains(State::Focusable) => false,
            Toolkit::Gtk4 if visible => true,
            _ => states.contains(State::Showing),
        };
        if self.closed || (!showing && self.choices) {
            // Qt calls all that is in a closed menu invisible, and GTK 3 the menu of a combo box.
            let there = visible
                || !matches!(toolkit, Toolkit::Other | Toolkit::Firefox)
                || self.parent == Role::Combo;
            return (self.deep && there).then_some(Visibility::Closed);
        }
        let scrolled = match self.parent {
            _ if showing => return Some(Visibility::Showing),
            Role::Table | Role::List | Role::Row => visible || toolkit == Toolkit::Qt,
            // The page of a tab that is not chosen.
            Role::Tab => false,
            _ => self.scrolls && visible,
        };
        scrolled.then_some(Visibility::ScrolledAway)
    }

    /// A control's role at this depth.
    fn role(self, number: u32, states: StateSet) -> Option<Role> {
        Some(match (roles::role(number, states)?, self.depth) {
            (Role::Alert | Role::Dialog, 0) => Role::Dialog,
            (Role::Menu | Role::List | Role::Popup, 0) => Role::Popup,
            (_, 0) => Role::Window,
            // The body of a file dialog calls itself a dialog too.
            _ if number == AtspiRole::FileChooser as u32 => Role::Group,
            // Swing's items and cells go by the labels that draw them.
            (Role::Label, _) if states.contains(State::Transient) && self.parent == Role::List => {
                Role::Option
            }
            (Role::Label, _) if states.contains(State::Transient) && self.parent == Role::Table => Role::Cell,
            (role, _) => role,
        })
    }
}

impl<'a> Walk<'a> {
    pub async fn windows(
        peer: &'a AppConnection,
        read_depth: &'a ReadDepth,
    ) -> Result<Vec<Node>, BackendError> {
        let (cache, tops) = tokio::try_join!(Cache::fetch(peer), peer.children((&peer.owner, bus::ROOT)))?;
        let walk = Self { peer, read_depth, cache, visited: AtomicUsize::new(0) };
        let above = Inherited { deep: *read_depth == ReadDepth::All, ..Inherited::default() };
        let windows = walk.nodes(&tops, above).await?;
        walk.cache.note_usefulness(peer, walk.visited.load(Ordering::Relaxed));
        peer.presses.note(windows.iter().any(|top| top.role == Role::Dialog || top.states.modal));
        Ok(windows)
    }

    fn cached(&self, this: At<'_>) -> Option<&cache::Item> {
        self.cache.get(self.peer, this)
    }

    async fn children(&self, this: At<'_>) -> Result<Vec<Object>, BackendError> {
        match self.cached(this).and_then(|item| item.children.clone()) {
            Some(children) => Ok(children),
            None => self.peer.children(this).await,
        }
    }

    async fn name(&self, this: At<'_>) -> Result<String, BackendError> {
        match self.cached(this) {
            Some(item) => Ok(item.name.clone()),
            None => self.peer.name(this).await,
        }
    }

    pub async fn nodes(&self, objects: &[Object], above: Inherited) -> Result<Vec<Node>, BackendError> {
        let nodes = try_join_all(objects.iter().map(|object| self.node(object, above))).await?;
        Ok(nodes.into_iter().flatten().collect())
    }

    pub fn node<'b>(&'b self, object: &'b Object, above: Inherited) -> BackendFuture<'b, Option<Node>> {
        Box::pin(async move {
            if above.depth > MAX_DEPTH || self.visited.fetch_add(1, Ordering::Relaxed) > MAX_NODES {
                return Ok(None);
            }
            let peer = self.peer;
            let this = at(object);
            let cached = self.cached(this);
            let mut states = match cached {
                Some(item) => item.states,
                None => peer.states(this).await?,
            };
            // GTK 2 never calls the items of a menu showing, but it says where they are only while they are.
            if peer.is_gtk2
                && above.choices
                && !above.closed
                && states.contains(State::Visible)
                && peer.extents(this).await?.is_some()
            {
                states.insert(State::Showing);
            }
            let Some(visibility) = above.visibility(states, peer.toolkit) else { return Ok(None) };
            // GTK 4.8 calls the pages of a stack visible even if they have never been laid out.
            if peer.toolkit == Toolkit::Gtk4 && above.depth > 0 && peer.has_no_size(this).await? {
                return Ok(None);
            }
            let number = match cached {
                Some(item) => Some(item.role),
                None => peer.call_lenient(this, ACCESSIBLE, "GetRole", &()).await?,
            };
            let Some(role) = number.and_then(|number| above.role(number, states)) else { return Ok(None) };
            let mut node = Node { handle: bus::handle(object), role, ..Node::default() };
            node.states = roles::states(states, role);
            node.states.closed = visibility == Visibility::Closed;
            node.states.offscreen = visibility == Visibility::ScrolledAway;
            // Qt keeps a docked panel that is behind another tab beyond the corner of the screen.
            if peer.toolkit == Toolkit::Qt
                && above.depth > 0
                && role == Role::Window
                && peer.extents(this).await?.is_some_and(|it| it.right() <= 0 && it.bottom() <= 0)
            {
                return Ok(None);
            }
            // Beside GTK's menu bar, LibreOffice keeps one of its own that has no height.
            if role == Role::Menubar && peer.is_libreoffice() && peer.extents(this).await?.is_none() {
                return Ok(None);
            }
            let kind = number.and_then(|number| number.try_into().ok()).unwrap_or(AtspiRole::Unknown);
            let above = Inherited { closed: node.states.closed, ..above };
            let mut node = Box::pin(self.fill(node, object, states, kind, above)).await?;
            Box::pin(self.complete(&mut node, this, kind, above)).await?;
            Ok(Some(node))
        })
    }

    async fn fill(
        &self,
        mut node: Node,
        object: &Object,
        states: StateSet,
        kind: AtspiRole,
        above: Inherited,
    ) -> Result<Node, BackendError> {
        let peer = self.peer;
        let this = at(object);
        let role = node.role;
        let nameless = kind == AtspiRole::Filler && peer.toolkit == Toolkit::Other && above.depth > 0;
        if peer.toolkit == Toolkit::Chromium && above.depth == 0 {
            // Chromium builds its tree only for a client that asks what a screen reader would.
            call!(peer, this, AccessibleProxy.get_attributes()).await?;
            peer.message(this, ACCESSIBLE, "GetRelationSet", &()).await?;
        }
        let is_menu_button =
            peer.toolkit == Toolkit::Other && role == Role::Toggle && !states.contains(State::Expandable);
        let below = Inherited {
            depth: above.depth + 1,
            parent: role,
            scrolls: above.scrolls
                || matches!(role, Role::Scroller | Role::Document)
                || peer.toolkit == Toolkit::Qt,
            in_page: above.in_page || (role == Role::Document && peer.toolkit.is_web()),
            choices: above.choices || is_menu_button || matches!(role, Role::Menu | Role::Combo | Role::Item),
            deep: above.deep
                || matches!(self.read_depth, ReadDepth::Within(handle) if *handle == node.handle),
            ..above
        };
        let placed = role.takes_label() || role == Role::Label || above.depth == 0;
        let (name, value, bounds, label, inside) = tokio::try_join!(
            async { if nameless { Ok(String::new()) } else { self.name(this).await } },
            self.value(this, role, states),
            async { if placed { peer.extents(this).await } else { Ok(None) } },
            async { if role.takes_label() { self.label(this).await } else { Ok(None) } },
            self.inside(object, kind, states, above.parent, below),
        )?;
        node.name = name;
        node.value = value;
        node.bounds = bounds;
        node.label = label;
        (node.children, node.unread) = inside;
        let is_icon = role.is_pressable() && tree::walk(&node.children).all(|it| it.name.trim().is_empty());
        if node.name.is_empty()
            && !role.is_passive()
            && !role.takes_label()
            && (node.children.is_empty() || is_icon)
        {
            node.name = self.other_name(object, below).await?;
        }
        // A control that an application draws by itself, such as Gnumeric's sheet, says only that it takes keys.
        if kind == AtspiRole::Panel
            && peer.toolkit == Toolkit::Other
            && states.contains(State::Focusable)
            && node.name.is_empty()
            && self.is_childless(this, &node).await?
        {
            node.role = Role::Canvas;
        }
        if role == Role::Combo && node.value.as_deref().is_none_or(str::is_empty) {
            let face = node.walk().find(|inner| matches!(inner.role, Role::Button | Role::Toggle));
            node.value = face.or((peer.toolkit == Toolkit::Qt).then_some(&node)).map(|it| it.name.clone());
        }
        Ok(node)
    }

    async fn is_childless(&self, this: At<'_>, node: &Node) -> Result<bool, BackendError> {
        Ok(node.role == Role::Group && node.children.is_empty() && self.children(this).await?.is_empty())
    }

    /// Adds what a control shows or does that its name, its value and its children do not say.
    async fn complete(
        &self,
        node: &mut Node,
        this: At<'_>,
        kind: AtspiRole,
        above: Inherited,
    ) -> Result<(), BackendError> {
        use AtspiRole::{DateEditor, Paragraph};
        let peer = self.peer;
        let is_text = matches!(node.role, Role::Label | Role::Heading | Role::Status)
            || (kind == Paragraph && node.role == Role::Group);
        let holds_runs = peer.toolkit == Toolkit::Firefox
            && match node.role {
                Role::Label => !node.children.is_empty(),
                Role::Document => true,
                Role::Group | Role::Status | Role::Alert | Role::Dialog => above.in_page,
                _ => false,
            };
        if holds_runs {
            web::add_text_runs(node, &peer.text(this, MAX_TEXT_CHARACTERS).await?.unwrap_or_default());
            if node.role == Role::Label {
                node.name.clear();
            }
        } else if is_text && node.name.is_empty() && node.children.is_empty() {
            node.name = peer.text(this, MAX_TEXT_CHARACTERS).await?.unwrap_or_default().replace(EMBEDDED, "");
            if node.role == Role::Group {
                node.role = Role::Label;
            }
        }
        let is_plain = |node: &Node| node.walk().all(|inner| inner.role.is_passive());
        match node.role {
            Role::Field if kind == DateEditor && peer.toolkit.is_web() => peer.arrange_parts(node).await?,
            Role::Field if peer.toolkit.is_web() && node.text().contains('\n') => {
                node.states.multiline = true
            }
            // Firefox puts a space after each cell.
            Role::Cell if above.in_page => node.value = node.value.as_deref().map(|it| it.trim().into()),
            Role::Group | Role::Image
                if above.in_page && is_plain(node) && peer.handles_clicks(this).await? =>
            {
                node.role = Role::Button;
            }
            Role::Group if peer.toolkit == Toolkit::Other => self.find_hidden_combo(node, this).await?,
            _ => {}
        }
        Ok(())
    }

    /// LibreOffice hides a combo box and shows in its place a toggle with no name, which opens a list.
    async fn find_hidden_combo(&self, group: &mut Node, this: At<'_>) -> Result<(), BackendError> {
        let peer = self.peer;
        let [toggle] = &mut group.children[..] else { return Ok(()) };
        if toggle.role != Role::Toggle || !toggle.name.is_empty() {
            return Ok(());
        }
        for child in self.children(this).await?.iter().take(3) {
            if peer.role(at(child)).await? == Some(AtspiRole::ComboBox) {
                toggle.role = Role::Combo;
                toggle.states.expanded = std::mem::take(&mut toggle.states.checked);
                toggle.bounds = peer.extents(this).await?;
            }
        }
        Ok(())
    }

    async fn value(
        &self,
        this: At<'_>,
        role: Role,
        states: StateSet,
    ) -> Result<Option<String>, BackendError> {
        let peer = self.peer;
        let clean = |text: Option<String>| text.map(|text| text.replace(EMBEDDED, ""));
        match role {
            // GTK logs a complaint for each cell that is asked for a text it lacks.
            Role::Cell if !peer.offers(this, "org.a11y.atspi.Text").await? => Ok(None),
            Role::Field => peer.whole_text(this, MAX_TEXT_CHARACTERS).await.map(clean),
            Role::Terminal | Role::Cell => peer.text(this, MAX_TEXT_CHARACTERS).await.map(clean),
            Role::Slider | Role::Progress => peer.number(this).await,
            Role::Spin => peer.spin_text(this, states).await,
            Role::Combo => {
                // A browser keeps the choice in the combo box's menu.
                let menu = if peer.toolkit.is_web() { peer.children(this).await?.pop() } else { None };
                let list = menu.as_ref().map_or(this, at);
                // Firefox logs a complaint if its address bar is asked.
                let choice = match peer.toolkit != Toolkit::Firefox || peer.offers(list, SELECTION).await? {
                    true => peer.call_lenient(list, SELECTION, "GetSelectedChild", &0i32).await?,
                    false => None,
                };
                match choice {
                    Some(choice) if !bus::is_null(&choice) => self.name(at(&choice)).await.map(Some),
                    _ => {
                        Ok(clean(peer.text(this, MAX_TEXT_CHARACTERS).await?).filter(|text| !text.is_empty()))
                    }
                }
            }
            _ => Ok(None),
        }
    }

    async fn label(&self, this: At<'_>) -> Result<Option<Handle>, BackendError> {
        let relations: Option<Vec<(u32, Vec<Object>)>> =
            self.peer.call_lenient(this, ACCESSIBLE, "GetRelationSet", &()).await?;
        let labels =
            relations.into_iter().flatten().find(|(kind, _)| *kind == RelationType::LabelledBy as u32);
        Ok(labels.and_then(|(_, labels)| labels.first().map(bus::handle)))
    }

    /// For a control with no name: the label inside it, or its tooltip.
    async fn other_name(&self, object: &Object, below: Inherited) -> Result<String, BackendError> {
        let peer = self.peer;
        let this = at(object);
        if below.parent.is_pressable() && below.parent != Role::Menu {
            let inner = self.nodes(&self.children(this).await?, below).await?;
            let mut named = tree::walk(&inner).filter(|node| !node.name.trim().is_empty());
            if let Some(node) = named.next() {
                return Ok(node.name.clone());
            }
        }
        match self.cached(this) {
            Some(item) => Ok(item.description.clone()),
            None => Ok(call!(peer, this, AccessibleProxy.description()).await?.unwrap_or_default()),
        }
    }

    /// A control's children, and how many more there are.
    async fn inside(
        &self,
        object: &Object,
        kind: AtspiRole,
        states: StateSet,
        parent: Role,
        below: Inherited,
    ) -> Result<(Vec<Node>, usize), BackendError> {
        use Role::*;
        let peer = self.peer;
        let this = at(object);
        let role = below.parent;
        let open =
            [State::Selected, State::Expanded, State::Focused].iter().any(|state| states.contains(*state));
        let leaf = match role {
            Field if kind == AtspiRole::DateEditor => false,
            // Swing's spinner takes its text through a field inside it.
            Spin if peer.toolkit == Toolkit::Java => false,
            // The icons in a GTK 3 entry can be clicked.
            Field => peer.toolkit != Toolkit::Other || states.contains(State::MultiLine),
            Password | Spin | Slider | Progress | Image | Terminal | Checkbox | Radio => true,
            Button => true,
            Label => !peer.toolkit.is_web(),
            Menu if peer.is_gtk2 && parent == Menu => false,
            Menu => matches!(parent, Menubar | Menu) && !open && !below.deep,
            Item => matches!(peer.toolkit, Toolkit::Other | Toolkit::Firefox | Toolkit::Java),
            _ => false,
        };
        if leaf {
            return Ok((Vec::new(), 0));
        }
        if role == Table
            && !peer.toolkit.is_web()
            && let Some(rows) = Box::pin(self.table(object, below)).await?
        {
            return Ok(rows);
        }
        if states.contains(State::ManagesDescendants) {
            let count = call!(peer, this, AccessibleProxy.child_count()).await?.unwrap_or(0).max(0) as usize;
            if count > MAX_NODES {
                return Ok((Vec::new(), count));
            }
        }
        let mut children = self.children(this).await?;
        let count = children.len();
        // Swing and LibreOffice make the items of a list again at each reading, so their handles are their places.
        let mut places = HashMap::new();
        if (peer.toolkit == Toolkit::Java && matches!(role, List | Table))
            || (peer.is_libreoffice() && role == List)
        {
            places.extend(children.iter().map(bus::handle).zip(0usize..));
        }
        if count > OUT_OF_VIEW && !below.deep {
            children = self.in_view(children).await?;
        }
        let mut nodes = self.nodes(&children, below).await?;
        for node in &mut nodes {
            if let Some(place) = places.get(&node.handle) {
                node.handle = format!("{} {place}", bus::handle(object)).into();
            }
        }
        if !places.is_empty() || (peer.toolkit == Toolkit::Qt && role == List) {
            tree::identity::by_content(&bus::handle(object), &mut nodes);
        }
        Ok((nodes, count - children.len()))
    }

    /// Of a long list, the part around what is in view, and the end, where a page has its buttons.
    async fn in_view(&self, mut children: Vec<Object>) -> Result<Vec<Object>, BackendError> {
        children.truncate(MAX_NODES);
        let stride = children.len().div_ceil(1000).max(4);
        let samples = children.iter().step_by(stride).map(|child| self.peer.states(at(child)));
        let first = try_join_all(samples).await?.iter().position(|states| states.contains(State::Showing));
        let start = first.unwrap_or(0).saturating_sub(1) * stride;
        let last = children.len() - 10;
        let kept = |at: &usize| (start..start + OUT_OF_VIEW - 10).contains(at) || *at >= last;
        Ok(children.into_iter().enumerate().filter(|(at, _)| kept(at)).map(|(_, child)| child).collect())
    }
}
