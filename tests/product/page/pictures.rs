//! What is pictured of GUI work, and what never is.

use super::*;

fn launch_form() -> Response {
    let command = format!("/usr/bin/python3 {} ../saved", source("tests/apps/form.py").display());
    call("gui_launch", json!({"command": command}))
}

fn enter(text: &str) -> Response {
    let actions =
        json!([{"action": "input", "name": "Name", "text": text}, {"action": "focus", "name": "Name"}]);
    call("gui_act", json!({"actions": actions}))
}

#[test]
fn unwatched_only_a_private_desktop_is_pictured() {
    let project = Project::plain(&[]);
    let model = Model::script([("gui-operator", vec![launch_form(), enter("Ada"), done()])]);
    let run = ["run", "Do it", "--agent", "gui-operator", "--permissions", "full", "--json"];
    let private = project.start(&mut project.command_with(&model, &run)).wait().exits(0);
    assert_eq!(private.events("aimed")[0]["action"], r#"input "Name" "Ada""#);
    assert_lacks(&model.last_of("gui-operator").raw, "data:image");

    let mut at_a_desk = project.command_with(&model, &["gui", "desktop", "--", EXECUTABLE]);
    let own = project.start(at_a_desk.args(run)).wait().exits(0);
    assert_has(&model.last_of("gui-operator").results()[1], "Ada");
    assert_eq!(own.events("aimed"), [] as [Value; 0]);
}

#[test]
fn a_secret_given_on_the_page_is_black_in_pictures_and_ends_the_live_one() {
    let project = Project::plain(&[]);
    let model =
        Model::script([("gui-operator", vec![launch_form(), enter("{{secret:PIN}}"), Response::Stall])]);
    let server = Server::start(&project, &model, &["--permissions", "full"]);
    let started = server.post("runs", json!({"task": "Do it", "agent": "gui-operator"})).json(202);
    let run = started["run"].as_str().unwrap();
    let _watching = server.open(&format!("GET /api/runs/{run}/events?watch=true"), &server.credentials(), "");
    let state = server
        .first(run, |event| event["questions"][0]["kind"] == "secret" && event["desktops"] != json!({}));
    let mut live =
        server.open(&format!("GET /api/runs/{run}/desktops/%40top"), &server.credentials(), "").lines();
    assert_has(&live.next().unwrap().unwrap(), " 200 ");
    let question = format!("runs/{run}/questions/{}", state["questions"][0]["id"]);
    server.post(&question, json!({"answer": "text", "text": "c0rrect-horse"})).json(200);

    let aimed = server.first(run, |event| event["action"] == r#"focus "Name""#);
    let picture = image::open(aimed["image"]["path"].as_str().unwrap()).unwrap().into_luma8();
    let middle = |axis: usize, whole: u32| {
        let [start, length] = [axis, axis + 2].map(|index| aimed["mark"][index].as_f64().unwrap());
        ((start + length / 2.0) * f64::from(whole)) as u32
    };
    assert!(picture[(middle(0, picture.width()), middle(1, picture.height()))][0] < 16);
    server.first(run, |event| event["desktops"] == json!({}) && event["status"] == "running");
    assert_lacks(&project.crewhand(&["show", "--json"]).stdout, "c0rrect-horse");
    server.process.signal(rustix::process::Signal::TERM);
    server.process.wait().exits(143);
}
