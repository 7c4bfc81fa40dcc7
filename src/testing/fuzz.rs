//! The fuzz targets for what a test runner prints or writes, and for the files that hold tests or start them.

use super::output::Output;
use super::{Content, Work, junit, printed_results, regressions, restorations};

/// Results lose no passing test when compared with themselves, and do not depend on how the output was cut.
pub fn test_results(bytes: &[u8]) {
    drop(junit::parse(bytes));
    let text = String::from_utf8_lossy(bytes);
    let results = printed_results(&text);
    assert!(regressions(&results, &results).iter().all(|test| !test.passed_before));
    for go_made_verbose in [false, true] {
        let mut output = Output::new(go_made_verbose);
        text.as_bytes().chunks(3).for_each(|piece| drop(output.push(piece)));
        assert!(output.finish().results == results || go_made_verbose);
    }
}

/// A file of each kind that is taken apart, with the check that leads to it.
const FILES: [(&str, &str); 9] = [
    ("Makefile", "make test"),
    ("check.sh", "sh check.sh"),
    ("package.json", "npm test"),
    ("pyproject.toml", "pytest"),
    ("setup.cfg", "pytest"),
    ("vite.config.js", "vitest"),
    ("calc.js", "vitest"),
    ("calc.py", "pytest calc.py"),
    ("src/lib.rs", "cargo test"),
];

/// The old text of a file and, after a NUL, its new text. A file that is as it was has nothing to merge.
pub fn test_files(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (old, new) = text.split_once('\0').unwrap_or((&text, &text));
    for (path, check) in FILES {
        let restored = restorations(&Work {
            changed: &[path.into()],
            support: &[],
            before: &|wanted| (wanted == path).then(|| old.into()),
            after: &|wanted| (wanted == path).then(|| new.into()),
            checks: &[check.into()],
            folder: "",
            baseline: &[],
        });
        assert!(old != new || restored.iter().all(|file| file.content == Content::Original), "{restored:?}");
    }
}
