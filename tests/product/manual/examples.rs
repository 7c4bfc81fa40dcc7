//! Running each fenced block of each page, in the page's order. `cues.yaml` says how, where that is not plain.

use super::stage::Stage;
use super::*;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// `cues.yaml` explains the fields.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Cue {
    holds: String,
    page: String,
    not_run: Option<String>,
    needs: Option<String>,
    before: Option<String>,
    r#as: Option<String>,
    until: Option<String>,
    stays: bool,
    shows: Option<String>,
    save: Option<String>,
    printed_by: Option<String>,
    then: Option<String>,
}

/// A line of a shell block, or any other block whole.
struct Example<'a> {
    page: &'a str,
    language: &'a str,
    text: String,
}

fn examples(page: &Page) -> Vec<Example<'_>> {
    let mut examples = Vec::new();
    for (language, text) in &page.blocks {
        let example = |text: &str| Example { page: &page.path, language, text: text.into() };
        if language == "sh" {
            let text = text.replace("\\\n", " ");
            let lines = text.lines().map(|line| line.split(" # ").next().unwrap().trim());
            examples.extend(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(example));
        } else {
            examples.push(example(text));
        }
    }
    examples
}

fn cues() -> Vec<Cue> {
    serde_saphyr::from_str(&std::fs::read_to_string(source("tests/product/manual/cues.yaml")).unwrap())
        .unwrap()
}

impl Cue {
    fn fits(&self, example: &Example<'_>) -> bool {
        example.page.contains(&self.page) && format!("^{}$", example.text).contains(&self.holds)
    }
}

/// Returns what was done with it.
fn play(stage: &mut Stage<'_>, example: &Example<'_>, all: &[Cue]) -> &'static str {
    let cues: Vec<&Cue> = all.iter().filter(|cue| cue.fits(example)).collect();
    let given = |field: fn(&Cue) -> &Option<String>| cues.iter().filter_map(move |cue| field(cue).as_deref());
    if given(|cue| &cue.not_run).next().is_some() {
        parse(stage, &example.text);
        return "shell lines only parsed";
    }
    for line in given(|cue| &cue.needs) {
        play(stage, &Example { text: line.into(), ..*example }, all);
    }
    given(|cue| &cue.before).for_each(|lines| drop(stage.run(lines)));
    let text = cues.iter().fold(example.text.clone(), |text, cue| {
        cue.r#as.as_ref().map_or(text.clone(), |new| text.replace(cue.holds.trim_matches(['^', '$']), new))
    });
    let saved = given(|cue| &cue.save).inspect(|path| stage.project.write(path, &text)).count() > 0;
    let mut server = None;
    let done = match (example.language, given(|cue| &cue.printed_by).next()) {
        ("sh", _) => {
            if let Some(sign) = given(|cue| &cue.shows).next() {
                stage.show(&text, sign);
            } else if let Some(sign) = given(|cue| &cue.until).next() {
                let (started, printed) = stage.serve(&text, sign);
                stage.project.write("../printed", printed);
                server = Some(started);
            } else {
                stage.project.write("../printed", stage.run(&text).stdout);
            }
            "shell lines run"
        }
        ("json", Some(lines)) => {
            let [sample, real] =
                [&text, &stage.run(lines).stdout].map(|json| shape(&serde_json::from_str(json).unwrap()));
            assert_eq!(sample, real);
            "samples of output compared"
        }
        (_, Some(lines)) => {
            stage.show(lines, &text);
            "samples of output compared"
        }
        ("yaml" | "json", None) => {
            load(stage, &text);
            "files loaded"
        }
        ("text", None) => "illustrations",
        _ if saved && given(|cue| &cue.then).next().is_some() => "files loaded",
        (language, _) => panic!("nothing runs a block of {language:?}: give it a cue"),
    };
    given(|cue| &cue.then).for_each(|lines| drop(stage.run(lines)));
    stage.servers.extend(server.filter(|_| cues.iter().any(|cue| cue.stays)));
    done
}

/// The path of each key. Those of a map of settings are data.
fn shape(value: &Value) -> BTreeSet<String> {
    let under = |(key, inner): (&String, &Value)| {
        let inner = shape(inner).into_iter().map(|path| format!("{key}.{path}"));
        inner.chain([key.clone()]).collect::<Vec<_>>()
    };
    match value {
        Value::Array(items) => items.iter().flat_map(shape).collect(),
        Value::Object(map) => map.iter().filter(|(key, _)| !key.contains('.')).flat_map(under).collect(),
        _ => BTreeSet::new(),
    }
}

/// Has its schema and then crewhand read a batch, a flow or settings. A batch is also run.
fn load(stage: &Stage<'_>, text: &str) {
    let text = if text.starts_with("- {action:") { format!("steps:\n{text}") } else { text.into() };
    let keys: Value = serde_saphyr::from_str::<Option<Value>>(&text).unwrap().unwrap_or_default();
    // crewhand comes to the desktop last, when it has found no fault and contacted nothing.
    let loaded = "--desktop off 2>&1 || true) | tee /dev/stderr | grep 'The desktop is `off`'";
    let (schema, line) = if keys.get("tasks").is_some() {
        ("batch", "fresh; crewhand batch example.yaml --out results --permissions auto; fresh".into())
    } else if keys.get("steps").is_some() {
        let data = if text.contains("{{") { "--data items.csv --results ../results" } else { "" };
        ("flow", format!("(crewhand gui replay example.yaml {data} {loaded}"))
    } else {
        ("settings", format!("(crewhand gui windows --config example.yaml {loaded}"))
    };
    assert_eq!(crate::first_run::objections(stage.project, schema, &text), "");
    stage.project.write("example.yaml", &text);
    stage.run(&line);
}

/// The shell and crewhand take the line, and each script that it names is there and knows its flags.
fn parse(stage: &Stage<'_>, line: &str) {
    stage.project.start(stage.project.program("bash").args(["-n", "-c", line])).wait().exits(0);
    let (line, crewhand) =
        match format!(" {line}").replace(" 'crewhand", " crewhand").rsplit_once(" crewhand ") {
            Some((before, args)) => (before.to_owned(), Some(args.trim_end_matches('\'').to_owned())),
            None => (line.into(), None),
        };
    if let Some(args) = crewhand {
        let said = stage.run(&format!("crewhand -C absent {args} || true")).stderr;
        assert_has(&said, "Cannot work in absent");
    }
    let mut script = None;
    for word in line.split([' ', '=']) {
        if word.starts_with("scripts/") || word.starts_with("benches/") {
            assert!(source(word).exists(), "there is no {word}");
            script = script.or(Some(source(word)));
        } else if let Some(script) = script.as_ref().filter(|_| word.starts_with("--")) {
            // A script may take its flags from a module beside it.
            let mut beside = std::fs::read_dir(script.parent().unwrap()).unwrap().flatten();
            let knows = |file: std::fs::DirEntry| {
                std::fs::read_to_string(file.path()).is_ok_and(|text| text.contains(word))
            };
            assert!(beside.any(knows), "{} has no {word}", script.display());
        }
    }
}

fn play_pages(desktop: bool) {
    let (cues, mut tally, mut failed) = (cues(), BTreeMap::<&str, usize>::new(), Vec::new());
    for page in pages() {
        let examples = examples(&page);
        if examples.is_empty() || desktop != examples.iter().any(|it| it.text.contains("crewhand gui ")) {
            continue;
        }
        Stage::with(desktop, |stage| {
            for example in &examples {
                match catch_unwind(AssertUnwindSafe(|| play(stage, example, &cues))) {
                    Ok(done) => *tally.entry(done).or_default() += 1,
                    Err(_) => failed.push(format!("{}: {}", page.path, example.text)),
                }
            }
        });
    }
    eprintln!("{tally:?}");
    assert!(failed.is_empty() && tally["shell lines run"] > 10, "these do not work:\n{}", failed.join("\n"));
}

#[test]
fn those_of_pages_that_need_a_desktop_work() {
    play_pages(true);
}

#[test]
fn those_of_the_other_pages_work() {
    play_pages(false);
}

#[test]
fn the_settings_of_the_local_models_load() {
    Stage::with(false, |stage| {
        for file in std::fs::read_dir(source("examples/settings")).unwrap() {
            load(stage, &std::fs::read_to_string(file.unwrap().path()).unwrap());
        }
    });
}

#[test]
fn every_cue_has_its_example() {
    let pages = pages();
    let examples: Vec<Example<'_>> = pages.iter().flat_map(examples).collect();
    let idle: Vec<String> = cues()
        .into_iter()
        .filter(|cue| !examples.iter().any(|it| cue.fits(it)))
        .map(|cue| cue.holds)
        .collect();
    assert!(idle.is_empty(), "no example holds: {idle:?}");
}

#[test]
fn an_example_that_is_wrong_or_that_nothing_runs_fails() {
    Stage::with(false, |stage| {
        for (language, text) in [
            ("sh", "crewhand runs --absent | cat"),
            ("sh", "crewhand show && crewhand runs"),
            ("sh", "scripts/absent"),
            ("sh", "scripts/local-model crewhand runs --absent"),
            ("yaml", "models: {default: {fallback: absent}}"),
            ("python", "print()"),
        ] {
            let example = Example { page: "", language, text: text.into() };
            assert!(catch_unwind(AssertUnwindSafe(|| play(stage, &example, &cues()))).is_err(), "{text}");
        }
    });
}
