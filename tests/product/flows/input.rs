//! Bad flows and bad data are refused before any desktop is looked for.

use super::*;

#[test]
fn a_bad_flow_or_bad_data_exits_2_and_names_the_cause() {
    let project = Project::plain(&[
        ("entry.yaml", ENTRY),
        ("by-id.yaml", "steps:\n  - {action: click, name: A}\n  - {action: click, id: 4}\n"),
        ("icon.yaml", "steps: [{action: click, image: gone.png}]"),
        ("items.csv", "item,qty\na,1\n"),
        ("short.csv", "item,quantity\na,1\n"),
    ]);
    project.write("latin.csv", b"item,qty\nGr\xf6\xdfe,1\n");
    project.write("broken.xlsx", b"PK\x03\x04 and no more");
    for (line, expected) in [
        ("none.yaml", "Cannot read none.yaml"),
        ("by-id.yaml", "aims by `name`"),
        ("icon.yaml", "gone.png"),
        ("entry.yaml", "Give --data"),
        ("entry.yaml --data short.csv", "lacks 1 column that the flow uses: qty"),
        ("entry.yaml --data latin.csv", "--encoding"),
        ("entry.yaml --data broken.xlsx", "cannot be read as a workbook"),
        ("entry.yaml --data /dev/zero", "not a regular file"),
        ("entry.yaml --data items.csv --rows 5-9", "has only 1 row"),
        ("entry.yaml --data items.csv --results entry.yaml", "cannot be kept in entry.yaml"),
        ("entry.yaml --data latin.csv --encoding windows-1252", "no desktop"),
    ] {
        let args: Vec<&str> = ["gui", "replay"].into_iter().chain(line.split(' ')).collect();
        assert_has(&project.crewhand(&args).exits(2).stderr, expected);
    }
    assert_has(&project.crewhand(&["gui", "record", "entry.yaml", "--app", "a"]).exits(2).stderr, "exists");
    assert_eq!(project.read("entry.yaml"), ENTRY);
}
