//! The tree of controls that every platform's back end fills in, and the windows that hold it.

pub mod build;
pub mod diff;
pub mod identity;
pub mod ids;
pub mod prune;
pub mod render;

use serde::Serialize;
use std::sync::Arc;

/// A back end's own name for a control. It stays the same for as long as the control lives.
pub type Handle = Arc<str>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub handle: Handle,
    /// What its id stands for, where its handle may pass to another row. See [`identity`].
    pub identity: Option<u64>,
    pub role: Role,
    pub name: String,
    /// A field's text, a slider's number, a combo box's choice. Never a password.
    pub value: Option<String>,
    /// What an empty field shows in place of a text. Known only of one that has no name.
    pub placeholder: Option<String>,
    pub states: States,
    /// In the toolkit's own units, so good only for comparing controls of one window. A back end
    /// need give it only for labels and for roles that take one.
    pub bounds: Option<Rect>,
    /// The label that the application says is this control's.
    pub label: Option<Handle>,
    /// How many rows or children were left unread, because there are too many.
    pub unread: usize,
    pub children: Vec<Node>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct States {
    pub disabled: bool,
    pub focused: bool,
    pub checked: bool,
    pub mixed: bool,
    pub selected: bool,
    pub expanded: bool,
    pub collapsed: bool,
    pub editable: bool,
    pub multiline: bool,
    pub invalid: bool,
    pub modal: bool,
    /// Scrolled out of view.
    pub offscreen: bool,
    /// In a closed menu or list of choices.
    pub closed: bool,
    /// What it holds was read from pixels.
    pub ocr: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Window,
    Dialog,
    /// A menu or list that floats over a window.
    Popup,
    #[default]
    Group,
    Scroller,
    Document,
    Toolbar,
    Menubar,
    Menu,
    Item,
    Button,
    Toggle,
    Checkbox,
    Radio,
    Link,
    Field,
    Password,
    Spin,
    Slider,
    Combo,
    Tabs,
    Tab,
    List,
    Option,
    Table,
    Header,
    Row,
    Cell,
    Label,
    Heading,
    Status,
    Alert,
    Progress,
    Image,
    Canvas,
    Terminal,
}

impl Role {
    pub fn is_window(self) -> bool {
        matches!(self, Self::Window | Self::Dialog)
    }

    /// It holds a value that a label beside it may name.
    pub fn takes_label(self) -> bool {
        matches!(self, Self::Field | Self::Password | Self::Spin | Self::Slider | Self::Combo)
    }

    /// A click on it is one action, which accessibility can usually do.
    pub fn is_pressable(self) -> bool {
        use Role::*;
        matches!(self, Button | Toggle | Checkbox | Radio | Link | Item | Menu)
    }

    /// The control only shows information, or contains other controls.
    pub fn is_passive(self) -> bool {
        use Role::*;
        matches!(self, Window | Dialog | Popup | Group | Scroller | Document | Toolbar | Menubar)
            || matches!(self, Label | Heading | Status | Alert | Image | Progress)
    }

    /// Whether `word` names this role, in our terms or those of a toolkit.
    pub fn is_called(self, word: &str) -> bool {
        let others: &[&str] = match self {
            Self::Window => &["frame"],
            Self::Dialog => &["window", "alert", "filechooser"],
            Self::Group => &["panel", "pane"],
            Self::Scroller => &["scrollpane"],
            Self::Item => &["menuitem", "checkmenuitem", "radiomenuitem", "option"],
            Self::Menu => &["menuitem"],
            Self::Button => &["pushbutton"],
            Self::Toggle => &["togglebutton", "button", "pushbutton", "switch"],
            Self::Checkbox => &["check", "checkbutton", "switch"],
            Self::Radio => &["radiobutton"],
            Self::Field => &["text", "entry", "textbox", "textfield", "textarea", "edit", "input"],
            Self::Password => &["passwordtext", "field", "text", "entry", "textbox"],
            Self::Spin => &["spinbutton", "spinbox", "field"],
            Self::Combo => &["combobox", "dropdown", "select"],
            Self::Tabs => &["pagetablist", "tablist"],
            Self::Tab => &["pagetab"],
            Self::List => &["listbox"],
            Self::Option => &["listitem", "treeitem", "item", "row"],
            Self::Table => &["tree", "treetable", "list", "grid"],
            Self::Header => &["columnheader", "tablecolumnheader"],
            Self::Row => &["tablerow"],
            Self::Cell => &["tablecell", "listitem", "row"],
            Self::Label => &["static", "statictext"],
            Self::Status => &["statusbar", "label"],
            Self::Progress => &["progressbar"],
            Self::Image => &["icon"],
            Self::Canvas => &["drawingarea"],
            _ => &[],
        };
        let word = word.to_lowercase().replace([' ', '_', '-'], "");
        word == self.to_string() || others.contains(&word.as_str())
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Node {
    /// This node and all below it, in reading order.
    pub fn walk(&self) -> impl Iterator<Item = &Node> {
        walk(std::slice::from_ref(self))
    }

    /// What it says: its value, or else its name.
    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or(&self.name)
    }

    /// Some applications enable the items of a menu only as it opens, so a closed one's state says nothing.
    pub fn is_disabled(&self) -> bool {
        self.states.disabled && !(self.states.closed && matches!(self.role, Role::Item | Role::Menu))
    }

    /// The window of a web page, whose value is its address.
    pub fn is_page(&self) -> bool {
        self.role == Role::Window && self.value.as_ref().is_some_and(|value| value.contains("://"))
    }

    pub fn is_blank_cell(&self) -> bool {
        self.role == Role::Cell && self.text().is_empty() && self.children.is_empty()
    }

    pub fn holds(&self, handle: &Handle) -> bool {
        self.walk().any(|node| node.handle == *handle)
    }
}

/// Every node of a forest, in reading order.
pub fn walk(nodes: &[Node]) -> impl Iterator<Item = &Node> {
    let mut stack: Vec<&Node> = nodes.iter().rev().collect();
    std::iter::from_fn(move || stack.pop().inspect(|node| stack.extend(node.children.iter().rev())))
}

pub fn find<'a>(nodes: &'a [Node], handle: &Handle) -> Option<&'a Node> {
    walk(nodes).find(|node| node.handle == *handle)
}

/// The nodes from a window down to `handle`. Empty if it is not there.
pub fn path<'a>(nodes: &'a [Node], handle: &Handle) -> Vec<&'a Node> {
    let mut path = Vec::new();
    let mut level = nodes;
    while let Some(node) = level.iter().find(|node| node.holds(handle)) {
        path.push(node);
        level = &node.children;
    }
    path
}

/// The combo box that a node is, or is in.
pub fn combo_of<'a>(nodes: &'a [Node], node: &Node) -> Option<&'a Node> {
    path(nodes, &node.handle).into_iter().rfind(|container| container.role == Role::Combo)
}

/// The control that keys go to. Toolkits may also mark its containers, so the last one counts.
pub fn focus(nodes: &[Node]) -> Option<&Node> {
    walk(nodes).filter(|node| node.states.focused).last()
}

pub type Point = (i32, i32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn right(self) -> i32 {
        self.x.saturating_add(self.width)
    }

    pub fn bottom(self) -> i32 {
        self.y.saturating_add(self.height)
    }

    pub fn centre(self) -> Point {
        (self.x.saturating_add(self.width / 2), self.y.saturating_add(self.height / 2))
    }

    pub fn contains(self, (x, y): Point) -> bool {
        (self.x..self.right()).contains(&x) && (self.y..self.bottom()).contains(&y)
    }

    /// The part that lies in both.
    pub fn within(self, other: Self) -> Option<Self> {
        let x = self.x.max(other.x);
        let y = self.y.max(other.y);
        let width = self.right().min(other.right()).saturating_sub(x);
        let height = self.bottom().min(other.bottom()).saturating_sub(y);
        (width > 0 && height > 0).then_some(Self { x, y, width, height })
    }

    /// The smallest that holds both.
    pub fn around(self, other: Self) -> Self {
        let x = self.x.min(other.x);
        let y = self.y.min(other.y);
        Self {
            x,
            y,
            width: self.right().max(other.right()) - x,
            height: self.bottom().max(other.bottom()) - y,
        }
    }

    pub fn grown(self, by: i32) -> Self {
        Self { x: self.x - by, y: self.y - by, width: self.width + 2 * by, height: self.height + 2 * by }
    }
}

/// A process that has windows.
#[derive(Clone, Debug, Default)]
pub struct App {
    pub name: String,
    /// What else it goes by: its window class, its program.
    pub aliases: Vec<String>,
    pub pid: u32,
    /// `None` if it offers no tree.
    pub root: Option<Handle>,
    /// The topmost last.
    pub windows: Vec<Window>,
}

/// A top-level window as the window system knows it.
#[derive(Clone, Debug, Default)]
pub struct Window {
    pub id: u64,
    pub title: String,
    /// In screen pixels.
    pub bounds: Rect,
    pub active: bool,
}

impl App {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name).chain(&self.aliases).map(String::as_str)
    }

    /// The window that shows a top-level node. No platform links the two, so titles and shapes do.
    pub fn window_of(&self, top: &Node) -> Option<&Window> {
        self.windows.iter().max_by_key(|window| {
            let akin = |a: &str, b: &str| !b.is_empty() && a.starts_with(b);
            let related = akin(&window.title, &top.name) || akin(&top.name, &window.title);
            let misfit = top.bounds.map_or(0, |own| {
                let scale = ((window.bounds.width + own.width / 2) / own.width.max(1)).max(1);
                (window.bounds.width - own.width * scale).abs() + (window.bounds.x - own.x * scale).abs() / 8
            });
            (window.title == top.name, related, -misfit)
        })
    }
}
