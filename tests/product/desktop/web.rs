//! The controls of a web page. A browser is slow to start, so each test goes through several.

use super::*;

/// Runs calls in the sandbox, once the page has loaded. Each is made from the page's first tree. Returns their
/// results and what the page logged.
fn on_the_page(browser: &str, calls: fn(&str) -> Vec<Response>) -> (Vec<String>, Vec<Value>) {
    let _turn = turn();
    let project = Project::plain(&[("bill é.txt", "x"), ("out", "")]);
    let line = app(&format!("orders_web.py out {browser}"));
    let model = Model::new(move |request| match request.step() {
        0 => launch(&line),
        1 => act(json!([wait_for("Charge")])),
        2 => dump(json!({})),
        step => calls(&request.results()[2]).into_iter().nth(step - 3).unwrap_or_else(done),
    });
    let results = operate(&project, &model, &["--permissions", "auto"]).split_off(3);
    (results, project.read("out").lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn every_kind_of_field_is_filled_in(browser: &str) {
    let (results, log) = on_the_page(browser, |tree| {
        let upload =
            json!({"action": "upload", "id": id_of(tree, "button \"Attachment"), "text": "bill é.txt"});
        vec![
            act(json!([input("Ref", "R-2")])),
            act(json!([input("Qty", "7"), input("Due", "29/02/2024")])),
            act(json!([
                input("Customer", "Zoë"),
                input("Due", "2024-02-29"),
                select("Status", "Paid"),
                select("Status", "Paid"),
                input("Priority", "8"),
                upload,
                click("Add"),
                wait_for("Added"),
            ])),
        ]
    });
    assert_has(&results[0], "It is read-only.");
    assert_has(&results[1], "as in 2024-02-29");
    assert_lacks(&results[2], "Not ");
    let order = json!({
        "customer": "Zoë", "due": "2024-02-29", "qty": "7", "status": "Paid", "ref": "R-1",
        "file": "bill é.txt", "priority": "8",
    });
    assert_eq!(log, [order]);
}

fn what_is_no_field_is_used_too(browser: &str) {
    let (results, log) = on_the_page(browser, |tree| {
        let square = tree.lines().find(|line| line.ends_with(" button")).unwrap();
        let drag = json!({"action": "drag", "id": id_of(tree, "Pack"), "to": {"id": id_of(tree, "Ship")}, "text": "before"});
        vec![
            act(json!([{"action": "click", "name": "Archive", "nth": 2}, click("Pick Acme")])),
            act(
                json!([{"action": "click", "id": id_of(square, "button")}, {"action": "hover", "name": "Help"}]),
            ),
            act(json!([drag])),
            act(json!([input("Notes", "one"), click("Keep notes")])),
            act(json!([input("Customer", "a red dog"), select("Customer", "red"), {"action": "copy"}])),
            act(json!([click("Charge")])),
            // The charge is declined only now, and no call may look at the page until it shows that.
            shell("touch out.decline; until [ -e out.declined ]; do sleep 0.05; done"),
            act(json!([click("Pick Globex")])),
        ]
    });
    assert_has(&results[1], "Call the office");
    assert_has(&results[2], "in the order");
    assert_has(&results[4], "Copied \"red\"");
    assert!(results[7].starts_with("Since your last look:"), "{}", results[7]);
    assert_has(&results[7], "Card declined");
    assert_eq!(Value::from(log), json!(["Archive Globex", "square", ["Weigh", "Pack", "Ship"], "one"]));
}

#[test]
fn chromium_takes_every_kind_of_field() {
    every_kind_of_field_is_filled_in("chromium");
}

#[test]
fn chromium_offers_what_is_no_field() {
    what_is_no_field_is_used_too("chromium");
}

#[test]
#[ignore = "scripts/soak.d/desktop runs it"]
fn firefox_takes_every_kind_of_field() {
    every_kind_of_field_is_filled_in("firefox");
}

#[test]
#[ignore = "scripts/soak.d/desktop runs it"]
fn firefox_offers_what_is_no_field() {
    what_is_no_field_is_used_too("firefox");
}
