//! `gui record`: turning what a person does in an application into a flow.

use super::blanks;
use super::format::Flow;
use super::script::{Gesture, Script, Sensed, is_secret, secret_name};
use super::sight::Sight;
use super::trail::aim_at;
use crate::desktop::action::{Target, Verb};
use crate::desktop::backend::{Fault, Reach};
use crate::desktop::hands::{Done, Patience, fail};
use crate::desktop::seat::Seat;
use crate::desktop::tree::{self, Node, Point, Role, Window};
use crate::desktop::{Desktops, codec, keys, pixels, platform, view};
use crate::protocol::{Scope, ToolError};
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::Receiver;
use tokio_util::sync::CancellationToken;

/// How long the applications to record may be in coming.
const APPEARING: Duration = Duration::from_secs(5);
/// How long an application has to show what a gesture did, and so the least time between two sights.
const SHOWING: Duration = Duration::from_millis(40);
/// The time between two sights once the person has been still for a second.
const IDLE: Duration = Duration::from_millis(300);
const DOUBLE_CLICK: Duration = Duration::from_millis(400);
/// A button that comes up this many pixels away has dragged something.
const DRAG: i32 = 16;
const MOST_STEPS: usize = 5_000;
const EDITS: [&str; 7] = ["Left", "Right", "Home", "End", "Delete", "BackSpace", "Insert"];

/// A field, with the sight that it was found in.
type Field = (Arc<Sight>, Node);

/// Keys that are not a step yet.
struct Typing {
    pid: u32,
    typed: String,
    /// The keys alone do not tell what the field holds.
    edited: bool,
    last: Instant,
}

struct Recorder<'a> {
    seat: &'a Seat,
    scope: &'a Scope,
    path: &'a Path,
    /// The latest last.
    sights: VecDeque<Arc<Sight>>,
    script: Script,
    typing: Option<Typing>,
    /// The field that was clicked, until the focus may have moved.
    field: Option<Field>,
    /// When the focus may last have moved.
    moved: Instant,
    /// The last click that became a step.
    clicked: Option<(Instant, Point)>,
}

impl Desktops {
    /// Records until `stop`, the stop key, or the end of the applications. The file is kept up to date all the
    /// while. Returns the number of steps.
    pub async fn record(
        &self,
        scope: &Scope,
        apps: &[String],
        path: &Path,
        stop: &CancellationToken,
    ) -> Done<usize> {
        let seat = self.seats.get(scope).await?;
        let (patience, mut watched) = (Patience::new(APPEARING), Vec::new());
        for name in apps {
            let mut app = seat.await_app(scope, Some(name), &patience).await?;
            if view::is_bare(&seat.first_look(scope, &mut app, &Reach::Showing).await?) {
                return fail(view::no_tree(scope, &app));
            }
            watched.push(app);
        }
        let pids: Vec<u32> = watched.iter().map(|app| app.pid).collect();
        let mut watch = platform::watch(&seat.env(scope.env.clone()), pids.clone()).await?;
        let mut recorder = Recorder::new(&seat, scope, path);
        recorder.look(&pids).await?;
        let names: Vec<&str> = watched.iter().map(|app| app.name.as_str()).collect();
        let stop_key = &scope.run.gui.stop_key;
        scope.note(format!("Recording {}. End with Ctrl-C here, or {stop_key} anywhere.", names.join(", ")));
        recorder.follow(&pids, &mut watch.sensed, stop).await?;
        Ok(recorder.script.steps.len())
    }
}

impl<'a> Recorder<'a> {
    fn new(seat: &'a Seat, scope: &'a Scope, path: &'a Path) -> Self {
        let (sights, script, typing, field, clicked) = Default::default();
        Self { seat, scope, path, sights, script, typing, field, moved: Instant::now() - SHOWING, clicked }
    }

    /// Takes gestures in, and a sight in each pause, until the recording is over.
    async fn follow(
        &mut self,
        pids: &[u32],
        gestures: &mut Receiver<Sensed>,
        stop: &CancellationToken,
    ) -> Done {
        let (mut latest, mut saved, mut open) = (Instant::now(), Vec::new(), true);
        while self.script.steps.len() < MOST_STEPS {
            let pause = if latest.elapsed().as_secs() < 1 { SHOWING } else { IDLE };
            match tokio::time::timeout(pause, gestures.recv()).await {
                Ok(Some(sensed)) => {
                    latest = sensed.when;
                    self.take_in(sensed).await?;
                }
                Ok(None) => break,
                Err(_) if !open || stop.is_cancelled() => break,
                Err(_) => match self.seat.check_presence(self.scope).await {
                    Err(ToolError::Alarm(_)) => break,
                    _ => open = self.look(pids).await.unwrap_or(false),
                },
            }
            if saved != self.script.steps {
                saved.clone_from(&self.script.steps);
                self.save()?;
            }
        }
        self.end_typing(Instant::now()).await;
        self.save()
    }

    fn save(&self) -> Done {
        if self.script.steps.is_empty() {
            return Ok(());
        }
        let flow = Flow::of(self.script.steps.clone()).to_string();
        std::fs::write(self.path, flow)
            .or_else(|error| fail(format!("Cannot write {}: {error}.", self.path.display())))
    }

    /// Takes a sight of each of these processes. False if none has a window.
    async fn look(&mut self, pids: &[u32]) -> Result<bool, Fault> {
        let mut apps = self.seat.desktop.apps().await?;
        apps.retain(|app| pids.contains(&app.pid));
        let any = !apps.is_empty();
        for app in apps {
            // One that is not in use is left alone: reading its pixels could bring it forward.
            let own = self.sights.iter().filter(|sight| sight.app.pid == app.pid).count();
            if own > 0 && app.root.is_none() && app.windows.iter().all(|window| !window.active) {
                continue;
            }
            let Ok(sight) = Sight::take(self.seat, self.scope, app).await else { continue };
            if let Some(oldest) =
                self.sights.iter().position(|it| it.app.pid == sight.app.pid).filter(|_| own >= 4)
            {
                self.sights.remove(oldest);
            }
            self.sights.push_back(Arc::new(sight));
        }
        Ok(any)
    }

    fn before(&self, pid: u32, when: Instant) -> Option<Arc<Sight>> {
        let mut own = self.sights.iter().filter(|sight| sight.app.pid == pid);
        own.clone().rfind(|sight| sight.until <= when).or(own.next()).cloned()
    }

    async fn now(&mut self, pid: u32) -> Option<Arc<Sight>> {
        drop(self.look(&[pid]).await);
        self.before(pid, Instant::now())
    }

    async fn take_in(&mut self, Sensed { when, pid, gesture }: Sensed) -> Done {
        match (gesture, pid) {
            (Gesture::Press { at, right, windows }, _) => {
                self.end_typing(when).await;
                (self.field, self.moved) = (None, when);
                // A window may be gone before the server has been asked whose it was.
                let had_it = |it: &Window| it.active && it.bounds.contains(at);
                let sight = self.sights.iter().rfind(|sight| sight.until <= when);
                if let Some(pid) =
                    pid.or(sight.filter(|it| it.app.windows.iter().any(had_it)).map(|it| it.app.pid))
                {
                    self.press(pid, when, at, right, &windows).await?;
                }
            }
            (Gesture::Release { at }, Some(pid)) => self.release(pid, when, at),
            (Gesture::Letter(letter), Some(pid)) => self.typing(pid, when).typed.push(letter),
            (Gesture::Accent, Some(pid)) => self.typing(pid, when).edited = true,
            (Gesture::Keys(keys), Some(pid)) => self.keys(pid, when, keys).await,
            (_, None) => {}
        }
        Ok(())
    }

    fn typing(&mut self, pid: u32, last: Instant) -> &mut Typing {
        let typing = self.typing.get_or_insert(Typing { pid, typed: String::new(), edited: false, last });
        typing.last = last;
        typing
    }

    async fn press(&mut self, pid: u32, when: Instant, at: Point, right: bool, windows: &[Window]) -> Done {
        let sight = match self.before(pid, when).filter(|it| it.knows(windows, at) && it.hit(at).is_some()) {
            Some(sight) => Some(sight),
            None => self.now(pid).await,
        };
        let Some(sight) = sight else { return Ok(()) };
        let (app, node, earlier) = (&sight.app.name, sight.hit(at), self.clicked.take());
        let again = earlier.is_some_and(|(then, there)| when - then < DOUBLE_CLICK && apart(there, at) < 5);
        if again && !right && node.is_none_or(|node| !node.role.is_pressed()) {
            self.script.last().into_iter().for_each(|last| last.action = Verb::DoubleClick);
            return Ok(());
        }
        let verb = if right { Verb::RightClick } else { Verb::Click };
        let in_combo = |it: &Node| tree::combo_of(&sight.windows, it).is_some();
        let lacks_name = |it: &Node| {
            let read = pixels::is_seen(it) && it.name.chars().filter(|c| c.is_alphanumeric()).count() < 2;
            read || it.role == Role::Canvas
                || (it.text().is_empty() && it.name.is_empty() && !it.role.takes_label() && !in_combo(it))
        };
        match node {
            Some(node) if !right && node.role.takes_label() && node.role != Role::Combo => {
                self.script.add(app, Verb::Focus, aim_at(&sight.windows, node, Verb::Input), None);
                self.field = Some((sight.clone(), node.clone()));
                // These change under the pointer alone, and macOS hides the keys that go to a password.
                let unseen = cfg!(target_os = "macos") && node.role == Role::Password;
                if unseen || matches!(node.role, Role::Spin | Role::Slider) {
                    self.typing(pid, when).edited = true;
                }
                return Ok(());
            }
            Some(node) if node.role == Role::Label && !pixels::is_seen(node) => return Ok(()),
            None if !sight.windows.iter().any(pixels::is_seen) => return Ok(()),
            _ if node.is_none_or(lacks_name)
                && let Some(template) = sight.template(node, at) =>
            {
                let image = Some(self.keep(&template)?);
                self.script.add(app, verb, Target { image, ..Target::default() }, None);
            }
            Some(node) if node.role != Role::Canvas && !right => self.script.click(app, &sight.windows, node),
            Some(node) if node.role != Role::Canvas => {
                self.script.add(app, verb, aim_at(&sight.windows, node, verb), None)
            }
            _ => {
                self.scope.note("Left out: a click on nothing that could be found again.");
                return Ok(());
            }
        }
        let is_click = node.is_none_or(|it| !in_combo(it))
            && self.script.last().is_some_and(|it| it.action == Verb::Click);
        self.clicked = is_click.then_some((when, at));
        Ok(())
    }

    /// Saves a template beside the flow, under a name that no file has.
    fn keep(&self, template: &image::RgbImage) -> Done<std::path::PathBuf> {
        let stem = self.path.file_stem().unwrap_or_default().display();
        let mut names = (1..).map(|n: u32| format!("{stem}-{n}.png"));
        let name =
            names.find(|name| self.path.with_file_name(name).symlink_metadata().is_err()).unwrap_or_default();
        codec::png(template)
            .and_then(|bytes| std::fs::write(self.path.with_file_name(&name), bytes))
            .or_else(|error| fail(format!("Cannot write {name}: {error}.")))?;
        Ok(name.into())
    }

    fn release(&mut self, pid: u32, when: Instant, at: Point) {
        if let Some(typing) = &mut self.typing {
            typing.last = when;
        }
        let Some((began, _)) = self.clicked.take_if(|(_, from)| apart(*from, at) > DRAG) else { return };
        let Some(sight) = self.before(pid, began) else { return };
        let to = sight.hit(at).map(|node| aim_at(&sight.windows, node, Verb::Drag));
        if let Some(last) = self.script.last().filter(|last| to.as_ref().is_some_and(|to| *to != last.target))
        {
            (last.action, last.to) = (Verb::Drag, to);
        }
    }

    /// The control that had the keyboard at that time, if a sight has shown it since the focus last moved.
    fn focus(&self, pid: u32, when: Instant) -> Option<Field> {
        self.field.clone().or_else(|| {
            let sight = self
                .before(pid, when)
                .filter(|it| it.from >= self.moved + SHOWING / 2 && it.until <= when)?;
            let node = tree::focus(&sight.windows)?.clone();
            Some((sight, node))
        })
    }

    async fn keys(&mut self, pid: u32, when: Instant, keys: String) {
        let parsed = |keys| keys::parse(keys).ok().map(|chords| chords.concat());
        let stops = parsed(&self.scope.run.gui.stop_key).zip(parsed(&keys));
        if stops.is_none_or(|(stop, keys)| stop.iter().all(|key| keys.contains(key))) {
            return;
        }
        let field = self.focus(pid, when).map(|(_, node)| node).filter(|it| it.role.takes_label());
        let multiline = field.as_ref().is_some_and(|it| it.states.multiline);
        let edits = match keys.rsplit('+').next().unwrap_or_default() {
            "Up" | "Down" => multiline || field.as_ref().is_some_and(|it| it.role != Role::Field),
            "a" | "v" | "x" | "z" => {
                parsed(&keys).is_some_and(|it| it.len() == 2 && it[0] == keys::shortcut('a')[0])
            }
            key => EDITS.contains(&key),
        };
        if keys == "BackSpace" && self.typing.as_mut().and_then(|it| it.typed.pop()).is_some() {
            self.typing(pid, when);
        } else if keys == "Enter" && multiline {
            self.typing(pid, when).typed.push('\n');
        } else if edits && field.is_some() {
            self.typing(pid, when).edited = true;
        } else if let Some(sight) = self.before(pid, when) {
            self.end_typing(when).await;
            self.script.add(&sight.app.name, Verb::Key, Target::default(), Some(keys));
            (self.field, self.moved, self.clicked) = (None, when, None);
        }
    }

    /// Makes a step of the keys that were typed before that time.
    async fn end_typing(&mut self, when: Instant) {
        let Some(typing) = self.typing.take() else { return };
        let Some(before) = self.before(typing.pid, when) else { return };
        let mut focus = self.focus(typing.pid, when);
        if focus.is_none()
            && let Some(now) = self.now(typing.pid).await
        {
            let holds = |it: &&Node| {
                it.role.takes_label() && !typing.typed.is_empty() && it.value.as_ref() == Some(&typing.typed)
            };
            if let [field] = tree::walk(&now.windows).filter(holds).collect::<Vec<_>>()[..] {
                focus = Some((now.clone(), field.clone()));
            }
        }
        // Keys that went nobody knows where may have gone to a password.
        let secret = match &focus {
            Some((_, node)) => Some(node).filter(|node| is_secret(node)).cloned(),
            None => (self.sights.iter().rev().filter(|it| it.app.pid == typing.pid))
                .find_map(|sight| tree::walk(&sight.windows).find(|node| is_secret(node)).cloned()),
        };
        let field = focus.filter(|(_, node)| node.role.takes_label());
        let text = match (secret, &field) {
            (Some(node), _) => {
                let name = secret_name(&node.name);
                self.scope
                    .note(format!("A password is left out. A replay takes it from the variable {name}."));
                format!("{{{{secret:{name}}}}}")
            }
            (None, Some((_, node))) if !pixels::is_seen(node) => {
                blanks::literal(&self.value(node, &before, &typing).await)
            }
            _ if typing.typed.is_empty() => return,
            _ => blanks::literal(&typing.typed),
        };
        let target =
            field.map(|(sight, node)| aim_at(&sight.windows, &node, Verb::Input)).unwrap_or_default();
        self.script.add(&before.app.name, Verb::Input, target, Some(text));
        self.clicked = None;
    }

    /// What a field held when the typing ended. By now a click on Save may have emptied it.
    async fn value(&self, field: &Node, before: &Sight, typing: &Typing) -> String {
        let then =
            tree::find(&before.windows, &field.handle).filter(|_| before.from >= typing.last + SHOWING / 2);
        let then = then.and_then(|node| node.value.clone());
        let now = self
            .seat
            .desktop
            .probe(field)
            .await
            .ok()
            .and_then(|probe| probe.text)
            .filter(|it| !it.is_empty());
        let fits =
            |text: &&String| typing.edited || text.to_lowercase().contains(&typing.typed.to_lowercase());
        then.iter().chain(&now).find(fits).unwrap_or(&typing.typed).clone()
    }
}

fn apart(a: Point, b: Point) -> i32 {
    (a.0 - b.0).abs().max((a.1 - b.1).abs())
}
