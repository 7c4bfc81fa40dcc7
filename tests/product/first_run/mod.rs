//! What a new user meets: `doctor`, `init`, `--help`, completions and the schemas.

mod doctor;
mod help;
mod init;
mod schemas;

use crate::harness::*;

const KEY: &str = "sk-test-0123456789abcdef";

/// What the schema of this name has against some YAML. Empty if it is valid.
pub fn objections(project: &Project, schema: &str, yaml: &str) -> String {
    let file = project.scratch.join("validated.yaml");
    std::fs::write(&file, yaml).unwrap();
    let mut validator = project.program(installed("first-run/bin/python"));
    validator.arg(source("tests/product/first_run/validate.py"));
    validator.arg(source(&format!("schemas/{schema}.schema.json"))).arg(file);
    project.start(&mut validator).wait().exits(0).stdout
}
