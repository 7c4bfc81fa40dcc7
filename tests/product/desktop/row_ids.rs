//! The id of a row stays with that row, in toolkits that know a row only by its place.

use super::*;

/// Removes rows by the ids of the first tree, in a call for each list of names. Returns the replies and what went.
fn remove(line: String, calls: &'static [&'static [&'static str]]) -> (Vec<String>, String) {
    let _turn = turn();
    let project = Project::plain(&[("out", "")]);
    let model = Model::new(move |request| {
        let removal = |name: &&str| {
            [json!({"action": "click", "id": id_of(&request.results()[0], name)}), click("Remove")]
        };
        match request.step().checked_sub(1).map(|call| calls.get(call)) {
            None => launch(&line),
            Some(Some(names)) => act(names.iter().flat_map(removal).collect()),
            Some(None) => done(),
        }
    });
    (operate(&project, &model, &[]).split_off(1), project.read("out"))
}

#[test]
fn in_qt_an_old_id_finds_its_own_row_or_none() {
    let (replies, removed) =
        remove(app("rows_qt.py out"), &[&["Ada", "Cem"], &["Ada"], &["Red", "Green"], &["Red"]]);
    assert_eq!(removed, "Ada open\nCem open\nRed\nGreen\n", "{replies:#?}");
    assert_has(&replies[1], "In its place is now");
    assert_has(&replies[1], "row \"Ben | open\"");
}

#[test]
fn in_swing_an_old_id_finds_its_own_row_or_none() {
    let (replies, removed) = remove(stock("out full"), &[&["Nut", "Bolt"], &["Nut"]]);
    assert_eq!(removed, "Nut\nBolt\n", "{replies:#?}");
}

#[test]
fn the_cells_of_a_row_keep_their_ids_while_they_are_filled_in() {
    let _turn = turn();
    let project = Project::plain(&[]);
    let model = Model::new(|request| match &request.results()[..] {
        [] => launch(&app("rows_qt.py out")),
        [tree] => dump(json!({"expand": id_of(tree, "Ben")})),
        [tree, cells] => act(json!([
            {"action": "input", "id": id_of(cells, "cell \"Ben"), "text": "Bea"},
            {"action": "input", "id": id_of(cells, "cell \"open"), "text": "paid"},
            {"action": "click", "id": id_of(tree, "Ben")},
            click("Remove"),
        ])),
        _ => done(),
    });
    assert_lacks(&operate(&project, &model, &[])[2], "Not done");
    assert_eq!(project.read("out"), "Bea paid\n");
}
