//! One application's tree. Each window is read through UI Automation and, if that shows nothing in it, through
//! its child windows. What neither can tell is left to the pixels.

use super::automation::{self, Automation};
use super::classic::{self, Control};
use super::menus::Menu;
use super::window::Win32Window;
use crate::desktop::backend::native::rules::known::HandleTable;
use crate::desktop::backend::native::rules::screen::Layer;
use crate::desktop::backend::native::rules::walk::{self, Level, Source};
use crate::desktop::backend::native::rules::{uia, win32};
use crate::desktop::backend::{BackendError, ControlContent, ControlRequest, ReadDepth, control_gone};
use crate::desktop::tree::{Node, Rect, Role, States, identity};
use uiautomation::UIElement;
use windows::Win32::UI::WindowsAndMessaging::{GW_OWNER, WM_NULL};

#[derive(Clone)]
pub enum Part {
    Automated(UIElement),
    Window(Control),
    /// The inside of a window that draws it all by itself.
    Inside(Win32Window),
    Choice(Control, usize),
    Menu(Menu),
    Entry(Menu, u32),
}

pub struct Reader {
    pid: u32,
    /// `None` on a system that lacks it.
    automation: Option<Automation>,
    known: HandleTable<Part>,
    /// The process's top-level windows, and its open menus, as of the last reading.
    tops: Vec<Layer>,
    open: Vec<Menu>,
    dpi: u32,
}

fn pane_of(layer: &Layer) -> Win32Window {
    Win32Window::from_id(layer.window.id)
}

fn menubar() -> Node {
    Node { role: Role::Menubar, ..Node::default() }
}

impl Reader {
    pub fn new(pid: u32) -> Self {
        let automation = Automation::new().ok();
        let known = HandleTable::new(pid);
        Self { pid, automation, known, tops: Vec::new(), open: Vec::new(), dpi: 96 }
    }

    pub fn read(&mut self, read_depth: &ReadDepth) -> Result<Vec<Node>, BackendError> {
        super::stack::may_operate(self.pid)?;
        self.known.begin();
        self.tops = super::stack::layers().into_iter().filter(|layer| layer.pid == self.pid).collect();
        let menus = self.tops.iter().map(pane_of).filter(|pane| pane.class() == win32::MENU);
        self.open = menus.filter_map(Menu::shown_by).collect();
        // In an order that raising does not change, and a popup after the control that it may belong to.
        let mut tops = self.tops.clone();
        tops.sort_by_key(|top| (!top.listed, pane_of(top).related(GW_OWNER).is_some(), top.window.id));
        let mut windows = Vec::new();
        for top in tops {
            match self.window(&top, read_depth) {
                Err(_) if !pane_of(&top).is_visible() => {}
                window => windows.extend(window?),
            }
        }
        Ok(windows)
    }

    fn window(&mut self, top: &Layer, read_depth: &ReadDepth) -> Result<Option<Node>, BackendError> {
        let pane = pane_of(top);
        let owner = pane_of(top).related(GW_OWNER).filter(|it| it.is_visible());
        let Some(role) = win32::top_role(&pane.class(), top.listed, owner.is_some()) else { return Ok(None) };
        pane.send(WM_NULL, 0, 0)?;
        self.dpi = pane.monitor_dpi();
        let modal = role == Role::Dialog && pane.is_enabled() && owner.is_some_and(|it| !it.is_enabled());
        let name = top.window.title.clone();
        let bounds = Some(top.window.bounds);
        let node =
            Node { role, name, bounds, states: States { modal, ..States::default() }, ..Node::default() };
        let (own, node) = self.keep(Part::Window(Control { pane, role }), node);

        let shown = (pane.class() == win32::MENU).then(|| Menu::shown_by(pane)).flatten();
        let mut window = match self.by_automation(pane, shown, &node, read_depth)? {
            Some(window) => window,
            None => walk::window(self, &shown.map_or(own, Part::Menu), node, read_depth)?,
        };
        let inside = Node { role: Role::Canvas, bounds: pane.inside(), ..Node::default() };
        win32::leave_to_pixels(&mut window, self.keep(Part::Inside(pane), inside).1);
        Ok(Some(window))
    }

    /// `None` if that shows nothing in the window. A Win32 menu is left to Win32, which reads it closed too,
    /// unless it draws its own items.
    fn by_automation(
        &mut self,
        pane: Win32Window,
        shown: Option<Menu>,
        top: &Node,
        read_depth: &ReadDepth,
    ) -> Result<Option<Node>, BackendError> {
        let automation = self.automation.as_ref().filter(|_| !shown.is_some_and(Menu::is_worded));
        let Some(element) = automation.map(|it| it.window(pane)).transpose()?.flatten() else {
            return Ok(None);
        };
        let mut window = walk::window(self, &Part::Automated(element), top.clone(), read_depth)?;
        if let Some(bar) = Menu::bar(pane).filter(|bar| bar.is_worded()) {
            let (bar, node) = self.keep(Part::Menu(bar), menubar());
            window.children.retain(|child| child.role != Role::Menubar);
            window.children.insert(0, walk::window(self, &bar, node, read_depth)?);
        }
        Ok(Some(window).filter(uia::has_content))
    }

    /// Gives a node its handle.
    fn keep(&mut self, part: Part, node: Node) -> (Part, Node) {
        let name = match &part {
            Part::Automated(it) => match automation::identity(it).filter(|id| !id.is_empty()) {
                Some(id) => format!("{id:?}"),
                None => format!("{} {:?} {}", node.role, node.bounds, node.name),
            },
            Part::Window(it) => format!("window {}", it.pane.id()),
            Part::Inside(pane) => format!("inside {}", pane.id()),
            Part::Choice(of, index) => format!("window {} {index}", of.pane.id()),
            Part::Menu(it) => format!("menu {}", it.id()),
            Part::Entry(of, index) => format!("menu {} {index}", of.id()),
        };
        (part.clone(), Node { handle: self.known.add(&name, part), ..node })
    }

    fn automated(&self, element: UIElement, parent: Role) -> Option<(Part, Node)> {
        let pane = automation::pane(&element);
        // A dialog comes as its owner's child too.
        if self.tops.iter().any(|top| top.listed && Some(pane_of(top)) == pane) {
            return None;
        }
        let node = uia::node(automation::facts(&element, self.dpi), parent)?;
        // Messages tell more of these, and the application hears of what they change.
        let standard = pane.and_then(Control::of).filter(|it| it.role == node.role && it.role.takes_label());
        match standard.and_then(|it| Some((it, it.node().ok()?))) {
            Some((control, own)) => Some((Part::Window(control), Node { name: node.name, ..own })),
            None => Some((Part::Automated(element), node)),
        }
    }

    fn entries(&self, menu: Option<Menu>) -> Vec<(Part, Node)> {
        let all = menu.into_iter().flat_map(|menu| (0..menu.len()).map(move |index| (menu, index)));
        all.filter_map(|(menu, index)| Some((Part::Entry(menu, index), menu.entry(index, &self.open)?)))
            .collect()
    }

    fn inner(of: Control, node: &Node, deep: bool) -> Result<Level<Part>, BackendError> {
        let bar = Menu::bar(of.pane).filter(|_| of.role.is_window());
        let mut parts = Vec::from_iter(bar.map(|it| (Part::Menu(it), menubar())));
        for control in of.pane.children().filter_map(Control::of) {
            match control.node() {
                Err(_) if !control.pane.exists() => {}
                node => parts.push((Part::Window(control), node?)),
            }
        }
        if of.role != Role::List && (of.role != Role::Combo || !(deep || node.states.expanded)) {
            return Ok((parts, 0));
        }
        let (count, first) = of.choices()?;
        // A choice in an open combo box is reached by counting from the top.
        let rows = walk::rows(count, first, deep || of.role == Role::Combo);
        let choice = |index: usize| Ok(Node { handle: index.to_string().into(), ..of.choice(index)? });
        let mut choices = rows.clone().map(choice).collect::<Result<Vec<_>, BackendError>>()?;
        identity::by_content(&node.handle, &mut choices);
        parts.extend(rows.clone().map(|index| Part::Choice(of, index)).zip(choices));
        Ok((parts, count - rows.len()))
    }

    fn part(&self, node: &Node) -> Result<&Part, BackendError> {
        self.known.get(&node.handle).ok_or_else(control_gone)
    }

    pub fn probe(&self, node: &Node) -> Result<ControlContent, BackendError> {
        match (self.part(node)?, &self.automation) {
            (Part::Automated(element), Some(automation)) => automation.probe(element, node.role),
            (Part::Window(control), _) => control.probe(),
            (Part::Choice(Control { pane, .. }, _) | Part::Inside(pane), _) => {
                Ok(ControlContent { focused: pane.has_focus(), ..ControlContent::default() })
            }
            _ => Ok(ControlContent::default()),
        }
    }

    pub fn request(&self, node: &Node, request: ControlRequest<'_>) -> Result<bool, BackendError> {
        match (self.part(node)?, &self.automation) {
            (Part::Automated(element), Some(automation)) => automation.request(element, node, request),
            (Part::Window(control), _) => control.request(request),
            (Part::Choice(of, index), _) => of.request_choice(*index, request),
            // A menu is clicked for real: an application disables its items only as it opens.
            _ => Ok(false),
        }
    }

    pub fn locate(&self, node: &Node) -> Result<Option<Rect>, BackendError> {
        Ok(match self.part(node)? {
            Part::Automated(element) => Automation::locate(element)?,
            Part::Window(control) => control.pane.place(),
            Part::Inside(pane) => pane.inside(),
            Part::Choice(of, index) if of.role == Role::List => {
                classic::row(of.pane, *index)?.zip(of.pane.inside()).and_then(|(row, view)| row.within(view))
            }
            Part::Choice(_, index) => {
                match self.tops.iter().map(pane_of).find(|it| it.class() == win32::CHOICES) {
                    Some(list) => classic::row(list, *index)?
                        .zip(list.inside())
                        .and_then(|(row, view)| row.within(view)),
                    None => None,
                }
            }
            Part::Menu(_) => None,
            Part::Entry(of, index) => of.place(*index),
        })
    }
}

impl Source for Reader {
    type Element = Part;

    fn children(&mut self, of: &Part, node: &Node, deep: bool) -> Result<Level<Part>, BackendError> {
        let (parts, unread) = match (of, &self.automation) {
            (Part::Automated(element), Some(automation)) => {
                let (elements, unread) = automation.children(element, deep)?;
                (elements.into_iter().filter_map(|it| self.automated(it, node.role)).collect(), unread)
            }
            (Part::Window(control), _) => Self::inner(*control, node, deep)?,
            (Part::Menu(menu), _) => (self.entries(Some(*menu)), 0),
            (Part::Entry(menu, index), _) => (self.entries(menu.below(*index)), 0),
            _ => (Vec::new(), 0),
        };
        Ok((parts.into_iter().map(|(part, node)| self.keep(part, node)).collect(), unread))
    }
}
