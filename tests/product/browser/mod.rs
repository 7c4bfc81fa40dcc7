//! Web pages in a real headless browser. Each effect is checked in what the page asked of its server.

mod controls;
mod front_ends;
mod lifetime;
mod pages;

use crate::desktop::{act, click, id_of, input, operate, operator, turn};
use crate::harness::*;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Defined in each page of a [`Site`]: it tells the server something.
const TELL: &str =
    "<!doctype html><meta charset=utf-8><script>const tell = (what) => { fetch('/tell?' + what); }</script>";

/// A web server on loopback. `/slow` takes a second, and what it does not have is a 404.
struct Site {
    url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn new(pages: &[(&str, &str)]) -> Self {
        let pages: HashMap<String, String> =
            pages.iter().map(|(path, body)| ((*path).into(), format!("{TELL}{body}"))).collect();
        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = asked.clone();
        let server = Model::any(move |request| {
            log.lock().unwrap().push(request.path.clone());
            let (status, body) = match request.path.split('?').next().unwrap() {
                "/tell" => (200, String::new()),
                "/slow" => {
                    std::thread::sleep(Duration::from_secs(1));
                    (200, "late news".into())
                }
                path => pages.get(path).map_or((404, "none".into()), |page| (200, page.clone())),
            };
            Response::Raw { status, headers: vec![("Content-Type".into(), "text/html".into())], body }
        });
        Self { url: server.url.replace("/v1", "/"), asked }
    }

    fn of(page: &str) -> Self {
        Self::new(&[("/", page)])
    }

    fn open(&self) -> Response {
        call("gui_launch", json!({"url": self.url}))
    }

    /// What its pages have told it.
    fn told(&self) -> Vec<String> {
        let asked = self.asked.lock().unwrap();
        asked.iter().filter_map(|path| path.strip_prefix("/tell?")).map(|it| it.replace("%20", " ")).collect()
    }

    /// The reply to opening it, and then those to the steps.
    #[track_caller]
    fn visit(&self, steps: impl IntoIterator<Item = Response>) -> Vec<String> {
        run_operator(&Project::plain(&[]), [self.open()].into_iter().chain(steps))
    }
}

#[track_caller]
fn run_operator(project: &Project, steps: impl IntoIterator<Item = Response>) -> Vec<String> {
    let _turn = turn();
    operate(project, &operator(steps), &["--permissions", "auto"])
}

fn action(verb: &str, name: &str, text: &str) -> Value {
    json!({"action": verb, "name": name, "text": text})
}

fn key(keys: &str) -> Value {
    json!({"action": "key", "text": keys})
}
