//! The official conformance suite's client scenarios, against the built executable.

use super::*;

/// The scenarios that are not run, each with its reason.
const NOT_APPLICABLE: [(&str, &str); 3] = [
    ("auth/client-credentials-basic", "an optional extension; a machine's token goes in `headers`"),
    ("auth/client-credentials-jwt", "an optional extension; a machine's token goes in `headers`"),
    (
        "auth/cross-app-access-complete-flow",
        "an optional extension, for clients with a company sign-on of their own",
    ),
];

#[test]
fn every_client_scenario_that_applies_passes() {
    let suite = |project: &Project, args: &[&str]| {
        project.start(project.program(npm("conformance")).args(args)).wait()
    };
    let listing = suite(&project_with_node(), &["list", "--client"]).exits(0).stdout;
    let scenarios: Vec<&str> =
        listing.lines().filter_map(|line| line.strip_prefix("  - ")?.split(' ').next()).collect();
    assert_eq!(scenarios.len(), 26, "{listing}");
    let client = format!("python3 -B '{}' '{EXECUTABLE}'", fixture("conformance.py"));
    let mut failures = String::new();
    for scenario in scenarios.into_iter().filter(|name| NOT_APPLICABLE.iter().all(|(other, _)| other != name))
    {
        let args = ["client", "--command", &client, "--scenario", scenario, "--timeout", "100000"];
        let ran = suite(&project_with_node(), &args);
        // The suite overlooks a crash in the scenarios that expect the client to give up.
        if ran.code != Some(0)
            || [&ran.stdout, &ran.stderr].iter().any(|text| text.contains("a bug in crewhand"))
        {
            failures += &format!("\n=== {scenario}\n{}{}", ran.stdout, ran.stderr);
        }
    }
    assert!(failures.is_empty(), "{failures}");
}
