//! The `output` of a finish: which agents owe one, how they are asked for it, and whether it will do.

use super::{Crew, findings};
use crate::config::output_schema;
use crate::protocol::{HarnessPlan, Scope, ToolSpec};
use crate::sys::json::{LongInteger, check_integers};
use serde_json::{Value, json};
use std::sync::Arc;

/// How often an agent is sent back for its output.
pub const RETURNS: u32 = 3;

/// Why an output will not do, in words for the model.
#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("`output` is missing.")]
    Missing,
    #[error("`output` does not fit its schema:\n{}", .0.join("\n"))]
    Mismatch(Vec<String>),
    #[error("In `output`, {0}.")]
    LongInteger(#[from] LongInteger),
    #[error("Some findings name no line of the tree:\n{}", .0.join("\n"))]
    Misplaced(Vec<String>),
}

/// `--output-schema` is for whoever answers the user, and takes the place of that agent's role's.
pub fn schema_of<'a>(crew: &'a Crew, scope: &'a Scope) -> Option<&'a Value> {
    let of_role = scope.role.output_schema.as_ref();
    let of_answer = crew.run_spec.output_schema.as_ref().or(of_role);
    match crew.journal.ledger(|ledger| ledger.harness_plan(&scope.agent)) {
        Some(HarnessPlan::Attempts) => of_answer,
        Some(_) => None,
        None if scope.subtask().is_some() => of_role,
        None => of_answer,
    }
}

/// The agent's `finish`, with `output` if it has a schema.
pub fn finish_tool(crew: &Crew, scope: &Scope) -> Arc<ToolSpec> {
    let mut finish = crew.services.finish.clone();
    if let Some(schema) = schema_of(crew, scope)
        && let Some(Value::Object(properties)) = Arc::make_mut(&mut finish).parameters.get_mut("properties")
    {
        let mut output = crate::mcp::acceptable_part(schema);
        let own = output["description"].as_str().unwrap_or_default();
        output["description"] = json!(format!("{} {own}", scope.run.prompts.fill("output", &[])).trim_end());
        properties.insert("output".into(), output);
    }
    finish
}

/// The output to record for a finish, if the agent has a schema.
pub fn accept(
    crew: &Crew,
    scope: &Scope,
    given: Option<Value>,
    summary: &str,
) -> Result<Option<Value>, OutputError> {
    let Some(schema) = schema_of(crew, scope) else { return Ok(None) };
    let fits = |value: &Value| output_schema::faults(schema, value).is_empty();
    // Some models give `null` for each argument that they mean to leave out.
    let given = given.filter(|given| !given.is_null() || fits(given));
    let mut output = match given.or_else(|| of_best_attempt(crew, scope)) {
        Some(given) if fits(&given) => given,
        Some(given) => {
            let unquoted = given.as_str().map_or(Ok(None), parse)?.filter(fits);
            unquoted.ok_or_else(|| OutputError::Mismatch(output_schema::faults(schema, &given)))?
        }
        // An outside agent has no `finish` to put it in.
        None => match parse(summary)?.filter(fits) {
            Some(said) => said,
            None if crew.run_spec.chat && scope.subtask().is_none() => return Ok(None),
            None => return Err(OutputError::Missing),
        },
    };
    if scope.role.output_schema.as_ref() == Some(schema) {
        let misplaced = tokio::task::block_in_place(|| findings::locate(&scope.place, &mut output));
        // The review may be of a deleted file, or of a patch that is not applied. So the agent has the last word.
        if !misplaced.is_empty() && crew.agent(&scope.agent, |agent| agent.rejected_outputs == 0) {
            return Err(OutputError::Misplaced(misplaced));
        }
    }
    Ok(Some(output))
}

/// What an agent is told when its output will not do.
pub fn obstacle(crew: &Crew, scope: &Scope, error: &OutputError) -> String {
    let prompts = &scope.run.prompts;
    let why = error.to_string();
    match (error, schema_of(crew, scope)) {
        (OutputError::Missing, Some(schema)) => {
            prompts.fill("output-missing", &[("why", &why), ("schema", &schema.to_string())])
        }
        (OutputError::Misplaced(_), _) => prompts.fill("findings-misplaced", &[("why", &why)]),
        _ => prompts.fill("output-rejected", &[("why", &why)]),
    }
}

/// With `--attempts`, the top agent's answer is that of the attempt which was merged.
fn of_best_attempt(crew: &Crew, scope: &Scope) -> Option<Value> {
    crew.journal.ledger(|ledger| {
        let is_untried = scope.subtask().is_none() && ledger.agents.get(&scope.agent)?.history.len() <= 1;
        let mut subtasks = ledger.subtasks().filter(|_| is_untried);
        let winner =
            subtasks.find(|subtask| ledger.harness_plan(&subtask.id) == Some(HarnessPlan::Winner))?;
        ledger.ending(winner.from.as_ref()?)?.output.clone()
    })
}

/// Text that is all JSON, perhaps in a code fence.
fn parse(text: &str) -> Result<Option<Value>, LongInteger> {
    let text = text.trim();
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    let json = fenced.map_or(text, |(_, inside)| inside);
    let Ok(value) = serde_json::from_str(json) else { return Ok(None) };
    check_integers(json).map(|()| Some(value))
}
