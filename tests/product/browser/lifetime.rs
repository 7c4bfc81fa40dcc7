//! The browser's process: what it may reach, and that nothing of it is left.

use super::*;
use crate::isolation::write_script;

/// Those of the project's browser, with their command lines. They overwrite their environment, so they are known by
/// their profile.
fn browser_processes(project: &Project) -> Vec<(i32, String)> {
    let profile = format!("--user-data-dir={}", project.home.display());
    let process = |entry: std::fs::DirEntry| {
        let line = String::from_utf8_lossy(&std::fs::read(entry.path().join("cmdline")).ok()?).into_owned();
        Some((entry.file_name().to_str()?.parse().ok()?, line)).filter(|(_, line)| line.contains(&profile))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
}

fn main_process(project: &Project) -> rustix::process::Pid {
    let (pid, _) =
        browser_processes(project).into_iter().find(|(_, line)| !line.contains("--type=")).unwrap();
    rustix::process::Pid::from_raw(pid).unwrap()
}

#[test]
fn the_browser_contacts_nothing_but_the_page() {
    let site =
        Site::of("<form><input name=email aria-label=Mail><input type=password></form><img src=/slow>");
    let proxy = Site::new(&[]);
    let project = Project::plain(&[]).with_env("all_proxy", proxy.url.trim_end_matches('/'));
    let elsewhere = call("gui_launch", json!({"url": "http://shop.test/"}));
    run_operator(&project, [site.open(), act(json!([input("Mail", "a@b.test")])), elsewhere]);
    let mut asked = proxy.asked.lock().unwrap().clone();
    asked.retain(|url| !url.ends_with("favicon.ico"));
    assert_eq!(asked, ["http://shop.test/"]);
}

#[test]
fn it_listens_on_no_port_and_dies_with_crewhand() {
    let site = Site::of("Here");
    let project = Project::plain(&[]);
    let model = Model::script([("gui-operator", vec![site.open(), Response::Stall])]);
    let _turn = turn();
    let started =
        project.launch(&model, "run", &["Look", "--agent", "gui-operator", "--permissions", "auto"]);
    wait_until("the page is open", || model.requests().len() == 2);
    let pid = main_process(&project);
    let files = std::fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid())).unwrap();
    let open: Vec<_> = files.flatten().filter_map(|file| std::fs::read_link(file.path()).ok()).collect();
    let table =
        ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
    for row in table.concat().lines().map(|row| row.split_whitespace().collect::<Vec<_>>()) {
        assert!(row[3] != "0A" || !open.contains(&format!("socket:[{}]", row[9]).into()), "{row:?}");
    }
    started.kill();
    wait_until("the browser has gone", || browser_processes(&project).is_empty());
}

#[test]
fn each_subtask_has_a_fresh_profile_which_is_removed() {
    let site = Site::of("<script>tell(localStorage.seen ?? 'new'); localStorage.seen = 'again'</script>");
    let subtask =
        |id: &str, after: &[&str]| json!({"id": id, "role": "gui-operator", "brief": "Look", "after": after});
    let model = Model::script([
        ("planner", vec![dispatch(json!([subtask("a", &[]), subtask("b", &["a"])])), done()]),
        ("a", vec![site.open(), site.open(), done()]),
        ("b", vec![site.open(), done()]),
    ]);
    let project = Project::new(&[]);
    let _turn = turn();
    project.run(&model, &["--permissions", "auto"]).exits(0);
    assert_eq!(site.told(), ["new", "again", "new"]);
    let names: Vec<_> =
        project.runs()[0].read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(names.iter().all(|name| !name.to_str().unwrap().starts_with("browser-")), "{names:?}");
}

#[test]
fn a_browser_that_was_killed_is_started_again() {
    let site = Site::of("Here");
    let project = Project::plain(&[]);
    let _turn = turn();
    let mut client = crate::serve::Client::new(&project, &["--permissions", "auto"]);
    client.works("gui_launch", json!({"url": site.url}));
    rustix::process::kill_process(main_process(&project), rustix::process::Signal::KILL).unwrap();
    wait_until("its end is noticed", || client.works("gui_list_windows", json!({})).contains("No windows"));
    assert_has(&client.works("gui_launch", json!({"url": site.url})), "Here");
}

#[test]
fn a_page_that_is_a_file_shows_no_file_that_may_not_be_read() {
    let page = "<iframe src=open.html></iframe><iframe src=private/pay.html></iframe>";
    let project =
        Project::plain(&[("index.html", page), ("open.html", "For all"), ("private/pay.html", "Salaries")]);
    project.settings("permissions: {deny: ['read(private/**)']}");
    let open = |url: &str| call("gui_launch", json!({"url": url}));
    let model = operator([open("index.html"), open("private/pay.html")]);
    let _turn = turn();
    project.run(&model, &["--agent", "gui-operator", "--permissions", "auto"]).exits(5);
    let replies = model.last_of("gui-operator").results();
    assert_has(&replies[0], "For all");
    assert_has(&replies[1], "denies it");
    assert_lacks(&replies.concat(), "Salaries");
}

#[test]
fn with_the_network_off_no_page_reaches_a_server() {
    let site = Site::of("Here");
    let project = Project::plain(&[("index.html", &format!("<img src={}>Local", site.url))]);
    project.settings("permissions: {network: false}");
    let model = operator([site.open(), call("gui_launch", json!({"url": "index.html"}))]);
    let _turn = turn();
    let replies = operate(&project, &model, &["--permissions", "full"]);
    assert_has(&replies[0], "The network is off");
    assert_has(&replies[1], "Local");
    assert!(site.asked.lock().unwrap().is_empty());
}

#[test]
fn with_no_browser_the_reply_and_doctor_say_what_to_install() {
    let project = Project::plain(&[("index.html", "")]).with_env("PATH", "/nowhere");
    let ran = project.crewhand(&["gui", "dump", "--url", "index.html"]).exits(1);
    assert_has(&ran.stderr, "apt-get install chromium");
    assert_has(&project.crewhand(&["doctor"]).stdout, "apt-get install chromium");
}

#[test]
fn in_auto_the_browser_cannot_write_outside_the_sandbox() {
    let site = Site::of("Here");
    for (mode, may_write) in [("auto", false), ("full", true)] {
        let project = Project::plain(&[]);
        project.write("../outside/kept", "");
        let kept = project.dir.join("../outside/kept");
        // The real browser, behind a script that tries a write first.
        let script = project.dir.join("browser.sh");
        write_script(&script, &format!("echo x > {}\nexec chromium \"$@\"", kept.display()));
        let project = project.with_env("CREWHAND_BROWSER", script.to_str().unwrap());
        let _turn = turn();
        assert_has(&operate(&project, &operator([site.open()]), &["--permissions", mode])[0], "Here");
        assert_eq!(project.read("../outside/kept") == "x\n", may_write, "{mode}");
    }
}
