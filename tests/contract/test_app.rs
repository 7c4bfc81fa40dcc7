//! A desktop with the test application on it, and ways to wait for what that shows.

use crewhand::contract::*;
use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;

/// Long enough for a loaded machine. Only a failing test ever waits this long.
const TIMEOUT: Duration = Duration::from_secs(40);
const APPS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apps");

struct OpenDesktop {
    desktop: Box<dyn Backend>,
    env: Env,
    /// Holds a headless desktop open until its input ends, with this process.
    _holder: Option<Child>,
}

/// Runs a test, alone, on the desktop of this kind.
pub fn on(kind: &'static str, test: impl AsyncFnOnce(&TestApp)) {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static PLACES: LazyLock<Mutex<HashMap<&str, OpenDesktop>>> = LazyLock::new(Mutex::default);
    let mut places = PLACES.lock().unwrap_or_else(PoisonError::into_inner);
    if kind == "browser" {
        return RUNTIME.block_on(in_browser(test));
    }
    let place = places.entry(kind).or_insert_with(|| {
        let (env, _holder) =
            if kind == "native" { (std::env::vars_os().collect(), None) } else { headless(kind) };
        OpenDesktop { desktop: RUNTIME.block_on(open(&env, None)).unwrap(), env, _holder }
    });
    RUNTIME.block_on(async { test(&TestApp::start(&*place.desktop, &place.env).await).await });
}

async fn in_browser(test: impl AsyncFnOnce(&TestApp)) {
    let env: Env = std::env::vars_os().collect();
    let folder = tempfile::tempdir().unwrap();
    let spawner = Spawner::new(env!("CARGO_BIN_EXE_crewhand").into());
    let program = Program::new(find_browser(&env).unwrap(), folder.path(), &env);
    let profile = tempfile::tempdir_in(folder.path()).unwrap();
    let browser = Browser::start(&spawner, program, profile, folder.path(), false).await.unwrap();
    let page = Address::parse("contract.html", None, APPS.as_ref()).unwrap();
    browser.open(&page, std::sync::Arc::new(|_| true)).await.unwrap();
    let pid = browser.apps().await.unwrap()[0].pid;
    test(&TestApp { desktop: &browser, env: &env, child: Mutex::default(), pid }).await;
    browser.end().await;
}

fn headless(kind: &str) -> (Env, Option<Child>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_crewhand"));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", env!("CARGO_TARGET_TMPDIR")).args(["gui", "desktop", "--"]);
    if kind != "x11" {
        command.args([&format!("{APPS}/compositor.sh"), kind]);
    }
    command.args(["sh", "-c", "env; echo; exec cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut holder = command.spawn().unwrap();
    let lines = BufReader::new(holder.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let pairs = lines.map_while(|line| line.split_once('=').map(|(a, b)| (a.to_owned(), b.to_owned())));
    let env: Env = pairs.collect();
    assert!(env.get("DISPLAY").is_some(), "the {kind} desktop did not start");
    (env, Some(holder))
}

/// Asks until there is an answer. A failure says what was there instead.
pub async fn until<T>(mut ask: impl AsyncFnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match ask().await {
            Ok(answer) => return answer,
            Err(instead) => assert!(start.elapsed() < TIMEOUT, "gave up waiting: {instead}"),
        }
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
}

/// The application, which is killed on drop.
pub struct TestApp<'a> {
    pub desktop: &'a dyn Backend,
    pub env: &'a Env,
    /// A page has none of its own.
    pub child: Mutex<Option<Child>>,
    pub pid: u32,
}

impl<'a> TestApp<'a> {
    /// Starts the application, and brings it forward once it is ready.
    pub async fn start(desktop: &'a dyn Backend, env: &'a Env) -> Self {
        let test_app = Self::spawn(desktop, env);
        test_app.says("ready").await;
        test_app.raise().await;
        test_app
    }

    /// Starts `CREWHAND_TEST_APP`, or else the GTK application.
    pub fn spawn(desktop: &'a dyn Backend, env: &'a Env) -> Self {
        let mut command = std::env::var_os("CREWHAND_TEST_APP").map(Command::new).unwrap_or_else(|| {
            let mut python = Command::new("/usr/bin/python3");
            python.arg(format!("{APPS}/contract_gtk.py"));
            python
        });
        let child = command.env_clear().envs(desktop.launch_env(env.clone()).iter()).spawn().unwrap();
        Self { desktop, env, pid: child.id(), child: Some(child).into() }
    }

    pub async fn listed(&self) -> Option<App> {
        self.desktop.apps().await.unwrap().into_iter().find(|app| app.pid == self.pid)
    }

    pub async fn app(&self) -> App {
        until(async || self.listed().await.ok_or("the application is not listed".into())).await
    }

    /// Waits for a control, and gives it with its top-level node.
    pub async fn find(&self, reach: ReadDepth, wanted: impl Fn(&Node) -> bool) -> (Node, Node) {
        until(async || {
            let tops = self.desktop.read(&self.app().await, &reach).await.map_err(|it| it.to_string())?;
            let found =
                tops.iter().find_map(|top| Some((top.clone(), top.walk().find(|it| wanted(it))?.clone())));
            let line = |node: &Node| format!("\n{} {:?} {:?}", node.role, node.name, node.value);
            found.ok_or_else(|| walk(&tops).map(line).collect())
        })
        .await
    }

    pub async fn first(&self, role: Role) -> Node {
        self.find(ReadDepth::Showing, |node| node.role == role).await.1
    }

    pub async fn named(&self, name: &str) -> Node {
        self.find(ReadDepth::Showing, |node| node.name == name).await.1
    }

    pub async fn says(&self, status: &str) {
        let status = format!("Status: {status}");
        self.find(ReadDepth::Showing, |node| node.name == status || node.text() == status).await;
    }

    pub async fn holds(&self, node: &Node, text: &str) {
        until(async || match self.desktop.probe(node).await.unwrap().text {
            Some(held) if held == text => Ok(()),
            held => Err(format!("it holds {held:?}, not {text:?}")),
        })
        .await;
    }

    /// Raises the application's newest window, and waits until that has the keyboard.
    pub async fn raise(&self) {
        until(async || {
            let app = self.app().await;
            let window = app.windows.last().unwrap();
            if window.active && self.desktop.receives(&app, None).await.unwrap() {
                return Ok(());
            }
            self.desktop.raise(window).await.unwrap();
            Err(format!("{window:?} lacks the keyboard"))
        })
        .await;
    }

    /// Where a control is, once it has stopped moving and would get a click.
    pub async fn place(&self, node: &Node) -> Rect {
        let mut earlier = None;
        until(async || {
            let (top, _) = self.find(ReadDepth::Showing, |it| it.handle == node.handle).await;
            let app = self.app().await;
            let top = match top.role {
                Role::Popup => self.find(ReadDepth::Showing, |it| it.role.is_window()).await.1,
                _ => top,
            };
            let place = self.desktop.locate(&app, &top, node).await.unwrap().ok_or("it has no place")?;
            let steady = earlier.replace(place) == Some(place);
            let clear = self.desktop.receives(&app, Some(place.centre())).await.unwrap();
            (steady && clear).then_some(place).ok_or(format!("{place:?} moves, or is covered"))
        })
        .await
    }

    pub async fn send(&self, input: Input) {
        self.desktop.send(input).await.unwrap();
    }

    pub async fn click(&self, node: &Node) {
        self.send(Input::Click { at: self.place(node).await.centre(), button: Button::Left, times: 1 }).await;
    }

    /// Through accessibility or, where the back end says that it cannot, with the pointer.
    pub async fn press(&self, node: &Node) {
        if !self.desktop.request(node, ControlRequest::Press).await.unwrap() {
            self.click(node).await;
        }
    }

    /// Gives the text field the keyboard.
    pub async fn field(&self) -> Node {
        let field = self.first(Role::Field).await;
        assert!(self.desktop.request(&field, ControlRequest::Focus).await.unwrap());
        let focused = async || self.desktop.probe(&field).await.unwrap().focused.then_some(());
        until(async || focused().await.ok_or("the field lacks the focus".into())).await;
        field
    }

    pub fn kill(&self) {
        if let Some(mut child) = self.child.lock().unwrap().take() {
            drop(child.kill());
            drop(child.wait());
        }
    }
}

impl Drop for TestApp<'_> {
    fn drop(&mut self) {
        self.kill();
    }
}
