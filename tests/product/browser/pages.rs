//! What happens around the controls: errors, waiting, tabs, dialogs, downloads and the window's size.

use super::*;

#[test]
fn each_error_is_told_once() {
    let site = Site::of(
        "<img src=logo.png><button onclick=\"console.error('no %s\\ud83d', 'stock', {id: 7}); null.size\">Break</button>
         <button onclick=\"innerText = 'Fine'; console.log('chatter')\">Work</button>",
    );
    let replies = site.visit([act(json!([click("Break")])), act(json!([click("Work")]))]);
    assert_has(&replies[0], &format!("request failed with 404: GET {}logo.png", site.url));
    assert_lacks(&replies[0], "favicon");
    assert_has(&replies[1], "no stock\u{fffd} {id: 7}");
    assert_has(&replies[1], "TypeError: Cannot read properties of null");
    assert_lacks(&replies[1], "logo.png");
    assert_lacks(&replies[2], "reports");
}

#[test]
fn a_reply_waits_for_a_timer_and_the_request_that_it_starts() {
    let site = Site::of(
        "<p id=news></p><script>setInterval(() => {}, 10); new EventSource('/slow')</script>
         <button onclick=\"setTimeout(async () => news.append(await (await fetch('/slow')).text()), 300)\">Load</button>",
    );
    assert_has(&site.visit([act(json!([click("Load")]))])[1], r#"label "late news""#);
}

#[test]
fn links_tabs_and_the_way_back_are_followed() {
    let site = Site::new(&[
        ("/", "<title>Home</title><a href=/next>Next</a> <a href=/help target=_blank>Help</a>"),
        ("/next", "<title>Next</title>Second page"),
        (
            "/help",
            "<title>Manual</title><button onclick=\"innerText = 'Thanks'; tell('useful')\">Useful</button>",
        ),
    ]);
    let steps = [click("Next"), key("alt+Left"), click("Help"), click("Useful"), click("Home")];
    let replies = site.visit(steps.map(|step| act(json!([step]))));
    assert_has(&replies[1], r#"label "Second page""#);
    assert_has(&replies[2], r#"link "Help""#);
    assert_has(&replies[3], r#"tab "Manual" selected"#);
    assert_has(&replies[5], r#"link "Next""#);
    assert_eq!(site.told(), ["useful"]);
}

#[test]
fn a_prompt_and_the_confirmation_after_it_are_answered() {
    let site =
        Site::of("<button onclick=\"tell(prompt('Your name?') + ' ' + confirm('Sure?'))\">Ask</button>");
    let replies = site.visit([
        act(json!([click("Ask")])),
        act(json!([click("Ask")])),
        act(json!([input("Answer", "Ada"), click("OK"), click("Cancel")])),
    ]);
    assert_has(&replies[1], r#"dialog "Your name?" modal"#);
    assert_has(&replies[2], "must be answered first");
    assert_eq!(site.told(), ["Ada false"], "{replies:#?}");
}

#[test]
fn a_download_can_be_read_where_the_reply_says() {
    let site = Site::of("<a download=report.csv href='data:text/csv,total 42'>Export</a>");
    let path = "$CREWHAND_OUTPUT/downloads/report.csv";
    let replies = site.visit([act(json!([click("Export")])), call("read", json!({"path": path}))]);
    assert_has(&replies[1], &format!("downloaded: {path}"));
    assert_has(&replies[2], "total 42");
}

#[test]
fn a_phones_size_gives_its_layout_and_its_picture() {
    let site = Site::of(
        "<style>@media (width > 400px) { #menu { display: none } }</style><button id=menu>Menu</button>",
    );
    let phone = call("gui_launch", json!({"url": site.url, "size": "390x844"}));
    let replies = site.visit([phone, call("gui_screenshot", json!({}))]);
    assert_lacks(&replies[0], "Menu");
    assert_has(&replies[1], "Menu");
    assert_has(&replies[2], "390x844");
}

#[test]
fn a_secret_reaches_the_page_but_not_the_model() {
    let site = Site::of("<input aria-label=Key onchange=\"tell(value); console.error('bad key', value)\">");
    let project = Project::plain(&[]).with_env("SHOP_KEY", "tangerine-4711");
    let actions = json!([input("Key", "{{secret:SHOP_KEY}}"), key("Tab")]);
    let replies = run_operator(&project, [site.open(), act(actions)]);
    assert_eq!(site.told(), ["tangerine-4711"]);
    assert_has(&replies[1], "bad key {{secret:SHOP_KEY}}");
    assert_lacks(&replies[1], "tangerine");
}

#[test]
fn a_secret_that_a_form_puts_into_an_address_is_masked() {
    let site = Site::of("<form action=missing><input type=password name=p aria-label=Password></form>");
    let project = Project::plain(&[]).with_env("SHOP_KEY", "Tr0ub@dor (x)!~é&3");
    let actions = json!([input("Password", "{{secret:SHOP_KEY}}"), key("Enter")]);
    let replies = run_operator(&project, [site.open(), act(actions)]);
    assert_has(&replies[1], "missing?p={{secret:SHOP_KEY_IN_URL}}");
    assert!(!replies[1].contains("Tr0ub"), "{}", replies[1]);
}

#[test]
fn a_web_socket_that_fails_is_reported() {
    let site = Site::of(
        "<p id=said></p><button onclick='new WebSocket(`ws://${location.host}/live`).onclose = () => said.innerText = `Closed`'>Go</button>",
    );
    let replies = site
        .visit([act(json!([{"action": "click", "name": "Go"}, {"action": "wait_until", "name": "Closed"}]))]);
    assert_has(&replies[1], "WebSocket connection to");
}

#[test]
fn an_error_with_no_body_is_reported_with_its_status() {
    let server = Model::any(|_| Response::Raw { status: 500, headers: Vec::new(), body: String::new() });
    let replies = run_operator(&Project::plain(&[]), [call("gui_launch", json!({"url": server.url}))]);
    assert_has(&replies[0], "failed with 500");
}

#[test]
fn a_list_in_another_order_is_a_change() {
    let site = Site::of(
        "<h1>Jobs</h1><ul id=jobs><li>Weigh<li>Pack<li>Ship</ul><p id=said>Ready</p>
         <button onclick=\"jobs.prepend(jobs.lastChild); said.innerText = 'Moved'\">Move</button>
         <button onclick=\"jobs.innerHTML = '<li>Pack<li>Ship<li>Weigh'\">Sort</button>",
    );
    let replies = site.visit([act(json!([click("Move")])), act(json!([click("Sort")]))]);
    assert_has(&replies[1], r#"in the order "Ship | Weigh | Pack""#);
    assert_has(&replies[2], r#"in the order "Pack | Ship | Weigh""#);
}

#[test]
fn an_id_does_not_pass_to_the_next_record_that_its_row_shows() {
    let site = Site::of(
        "<table><tr><td id=who>Ada<td><button onclick=\"tell(who.innerText); who.innerText = 'Ben'\">Remove</button></table>",
    );
    let open = site.url.clone();
    let model = Model::new(move |request| match &request.results()[..] {
        [] => call("gui_launch", json!({"url": open})),
        [tree] | [tree, _] => act(json!([{"action": "click", "id": id_of(tree, "Remove")}])),
        _ => done(),
    });
    let _turn = turn();
    assert_has(&operate(&Project::plain(&[]), &model, &[])[2], "its row has changed");
    assert_eq!(site.told(), ["Ada"]);
}
