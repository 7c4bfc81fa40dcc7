//! What a new user meets: `doctor`, `init`, `--help`, completions and the schemas.

mod doctor;
mod help;
mod init;
mod schemas;

use crate::harness::*;

const KEY: &str = "sk-test-0123456789abcdef";

/// A program that a script in `scripts/setup/` installs.
fn installed(path: &str) -> String {
    let path = tools().join(path);
    assert!(path.exists(), "{} is missing: run scripts/setup/", path.display());
    path.display().to_string()
}

/// What the schema of this name has against some YAML. Empty if it is valid.
fn objections(project: &Project, schema: &str, yaml: &str) -> String {
    let file = project.scratch.join("validated.yaml");
    std::fs::write(&file, yaml).unwrap();
    let mut validator = project.program(installed("first-run/bin/python"));
    validator.arg(source("tests/product/first_run/validate.py"));
    validator.arg(source(&format!("schemas/{schema}.schema.json"))).arg(file);
    project.start(&mut validator).wait().exits(0).stdout
}
