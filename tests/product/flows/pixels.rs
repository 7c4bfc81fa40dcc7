//! Applications with no tree: OCR, templates and coordinates.

use super::*;
use crate::desktop::{act, id_of, input, launch, operate, operator, turn};
use crate::isolation::write_script;

const ON: &str = "gui: {pixel_fallback: true}";

fn pictures(project: &Project) -> Vec<image::RgbImage> {
    let saved =
        std::fs::read_dir(project.runs()[0].join("output")).unwrap().map(|entry| entry.unwrap().path());
    saved.filter_map(|path| Some(image::open(path).ok()?.into_rgb8())).collect()
}

#[test]
fn a_tk_form_is_filled_through_ocr_and_an_icon_is_pressed_through_a_template() {
    let mut desk = Desk::new();
    let rows = trials(20);
    desk.project.settings(ON);
    desk.open(&app("form_tk.py out"), "customers", "Submit");
    let flow = r#"app: customers
steps:
  - {action: input, name: Full name, text: "{{name}}"}
  - {action: input, name: City, role: field, text: "{{city}}"}
  - {action: input, name: Phone, text: "{{phone}}"}
  - {action: click, name: Submit, role: button}
  - {action: wait_until, name: Stored record}
  - {action: click, image: out.png}
  - {action: wait_until, name: Pressed star}
"#;
    desk.project.write("tk.yaml", flow);
    let row =
        |n: usize| [format!("Ada O'Neil {n}"), ["Zürich", "", "Rome"][n % 3].into(), format!("007-{n}")];
    let csv: String = (0..rows).map(|n| row(n).join(",") + "\n").collect();
    desk.project.write("people.csv", format!("name,city,phone\n{csv}"));
    for first in 1..=rows {
        desk.gui(&["replay", "tk.yaml", "--data", "people.csv", "--rows", &first.to_string()]).exits(0);
    }
    let expected: Value = (0..rows).flat_map(|n| [json!(row(n)), json!("star")]).collect();
    assert_eq!(written(&desk.project, "out"), expected);

    desk.gui(&["click", "Idle"]).exits(0);
    assert_has(&desk.gui(&["click", "Idle"]).exits(0).stdout, "No change.");
    desk.project.settings("gui: {pixel_fallback: true, ocr_language: klingon}");
    assert_has(&desk.gui(&["dump"]).exits(1).stderr, "lacks the language `klingon`");
    desk.project.settings("{}");
    assert_has(&desk.gui(&["dump"]).exits(1).stderr, "gui.pixel_fallback: true");
    desk.project.write("icon.yaml", "steps: [{action: click, image: out.png}]");
    assert_has(&desk.gui(&["replay", "icon.yaml"]).exits(1).stderr, "gui.pixel_fallback: true");
}

#[test]
fn a_template_is_found_at_twice_its_size_and_none_or_two_is_an_error() {
    let mut desk = Desk::new();
    desk.project.settings(ON);
    desk.open(&app("form_tk.py out 2 2"), "customers", "Submit");
    let replay = |step: &str| {
        desk.project.write("icon.yaml", format!("steps: [{{action: click, timeout: 0, {step}}}]"));
        desk.gui(&["replay", "icon.yaml"])
    };
    assert_has(&replay("image: out.png").exits(1).stderr, "2 places in the window look like that");
    let stripes = image::RgbImage::from_fn(24, 24, |x, y| image::Rgb([((x + y) / 6 % 2 * 200) as u8; 3]));
    stripes.save(desk.project.dir.join("other.png")).unwrap();
    assert_has(&replay("image: other.png").exits(1).stderr, "Nothing in the window looks like");
    replay("image: out.png, nth: 2").exits(0);
    assert_eq!(written(&desk.project, "out"), json!(["star"]));
}

#[test]
fn a_canvas_is_read_once_marked_for_a_model_and_a_near_miss_snaps_to_its_word() {
    let _turn = turn();
    let project = Project::plain(&[]);
    project.settings("gui: {pixel_fallback: true, ocr_language: deu}");
    // The real program, behind a script that counts its runs.
    write_script(&project.dir.join("bin/tesseract"), "echo >> ocr-runs\nexec /usr/bin/tesseract \"$@\"");
    let path = format!("{}/bin:{}", project.dir.display(), std::env::var("PATH").unwrap());
    let project = project.with_env("PATH", &path);
    let model = Model::new(|request| match &request.results()[..] {
        [] => launch(&app("canvas.py out")),
        [tree] => act(json!([{"action": "click", "id": id_of(tree, "Brücke")}])),
        [_, _] => call("gui_screenshot", json!({"region": [20, 20, 270, 110]})),
        [_, _, _] => {
            act(json!([{"action": "click", "x": 30, "y": 33}, {"action": "click", "x": 200, "y": 10}]))
        }
        _ => done(),
    });
    let results = operate(&project, &model, &[]);
    assert_has(&results[0], "label \"Pick a place\"");
    assert_has(&results[0], "may lack short texts such as single digits");
    assert_has(&results[2], &format!("{} label \"Harbour\"", id_of(&results[0], "Harbour")));
    assert_eq!(written(&project, "out"), json!(["Brücke", "Harbour", "nothing"]));
    assert_eq!(project.read("ocr-runs"), "\n");

    let picture = &pictures(&project)[0];
    assert!(picture.pixels().filter(|pixel| pixel[0] > 170 && pixel[1] < 80).count() > 100, "no marks");
}

#[test]
fn a_field_that_was_given_a_secret_is_black_in_a_screenshot() {
    let _turn = turn();
    let project = Project::plain(&[]).with_env("PIN", "0O1l-4711");
    project.settings(ON);
    let model = operator([
        launch(&app("form_tk.py out")),
        act(json!([input("Phone", "{{secret:PIN}}")])),
        call("gui_screenshot", json!({})),
    ]);
    assert_lacks(&operate(&project, &model, &[])[1], "Not done");
    let black =
        |picture: &image::RgbImage| picture.pixels().filter(|it| it.0.iter().all(|part| *part < 30)).count();
    let most = pictures(&project).iter().map(black).max().unwrap();
    assert!(most > 3_000, "{most} black pixels");
}
