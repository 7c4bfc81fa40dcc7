//! A run as a trajectory in ATIF, the Agent Trajectory Interchange Format. The top agent's steps are the
//! trajectory's own, and each subtask's are in one that it embeds.

use super::mask_json;
use crate::journal::{Ledger, store};
use crate::protocol::{
    AgentId, CallId, Dispatch, Entry, Event, HarnessPlan, Image, Output, Problem, Reply, TOP, Topic, Usage,
};
use crate::sys::Secrets;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

const VERSION: &str = "ATIF-v1.8";

/// The trajectory of the run in `dir`, as far as it has come.
pub fn trajectory(dir: &Path, secrets: &Secrets) -> Result<Value, Problem> {
    let mut ledger = Ledger::default();
    let mut crew = Crew { run: store::id_of(dir), agents: HashMap::new(), time: String::new() };
    store::read(dir, |entry| {
        ledger.apply(entry);
        crew.apply(entry);
    })?;
    if ledger.run_spec.task.is_empty() {
        let what = format!("Run {} has no task, and so no trajectory.", crew.run);
        return Err(Problem::new(what, "`crewhand show` lists its calls."));
    }
    let mut trajectory = crew.into_trajectory(&ledger);
    mask_json(&mut trajectory, secrets);
    Ok(trajectory)
}

struct Crew {
    run: String,
    agents: HashMap<AgentId, AgentSteps>,
    /// Of the current event.
    time: String,
}

#[derive(Default)]
struct AgentSteps {
    steps: Vec<Value>,
    /// The position of its last reply among the steps.
    last_reply: Option<usize>,
    /// That of its first reply.
    model: Option<String>,
    usage: Usage,
}

impl Crew {
    fn apply(&mut self, entry: &Entry) {
        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(entry.at);
        self.time = humantime::format_rfc3339_millis(time).to_string();
        match &entry.event {
            Event::Told { agent, text, images, about } => {
                let source = if *about == Topic::Task { "user" } else { "system" };
                self.push(agent, json!({"source": source, "message": with_pictures(text, images)}));
            }
            Event::Said { text } | Event::Resumed { message: Some(text), .. } => {
                self.push(TOP, json!({"source": "user", "message": text}));
            }
            Event::SaidTo { agent, text } => self.push(agent, json!({"source": "user", "message": text})),
            Event::Replied { agent, reply } => self.reply(agent, reply),
            Event::ReplyDiscarded { agent, usage } => self.agent(agent).usage += *usage,
            Event::Compacted { agent, compaction } => {
                self.agent(agent).usage += compaction.usage;
                if let Some(digest) = &compaction.digest {
                    let change = json!({"context_management": {"type": "compaction", "boundary": "replace"}});
                    self.push(agent, json!({"source": "system", "message": digest.text, "extra": change}));
                }
            }
            Event::Dispatched { call, plan } => self.dispatch(call, plan),
            Event::CallStarted { agent, call, tool, headline, .. } => {
                self.start_call(agent, call, tool, headline)
            }
            Event::CallEnded { agent, call, output, .. } => self.end_call(agent, call, output),
            _ => {}
        }
    }

    fn agent(&mut self, id: &str) -> &mut AgentSteps {
        self.agents.entry(id.into()).or_default()
    }

    fn push(&mut self, agent: &str, mut step: Value) {
        step["timestamp"] = self.time.as_str().into();
        let steps = &mut self.agent(agent).steps;
        step["step_id"] = (steps.len() + 1).into();
        steps.push(step);
    }

    fn reply(&mut self, id: &str, reply: &Reply) {
        let model = reply.source.as_ref().map(|source| source.model.clone());
        let calls = reply.calls.iter().map(
            |call| json!({"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments}),
        );
        let step = json!({
            "source": "agent",
            "model_name": model,
            "message": reply.text,
            "tool_calls": (!reply.calls.is_empty()).then(|| calls.collect::<Vec<_>>()),
            "metrics": without_nulls(json!({
                "prompt_tokens": reply.usage.input_tokens,
                "completion_tokens": reply.usage.output_tokens,
                "cached_tokens": reply.usage.cached_tokens,
                "cost_usd": reply.usage.cost,
            })),
        });
        let agent = self.agent(id);
        agent.usage += reply.usage;
        agent.last_reply = Some(agent.steps.len());
        agent.model = agent.model.take().or(model);
        self.push(id, without_nulls(step));
    }

    fn dispatch(&mut self, call: &CallId, plan: &Dispatch) {
        for message in &plan.tell {
            self.push(&message.id, json!({"source": "user", "message": message.text}));
        }
        if plan.subtasks.is_empty() {
            return;
        }
        let references: Vec<Value> =
            plan.subtasks.iter().map(|subtask| json!({"trajectory_id": self.id_of(&subtask.id)})).collect();
        if HarnessPlan::of(call).is_some() {
            let ids: Vec<&str> = plan.subtasks.iter().map(|subtask| subtask.id.as_str()).collect();
            let message = format!("crewhand starts {}.", ids.join(", "));
            let observation = json!({"results": [{"subagent_trajectory_ref": references}]});
            self.push(TOP, json!({"source": "system", "message": message, "observation": observation}));
        } else if let Some(result) = self.agent(TOP).result_of(call) {
            result["subagent_trajectory_ref"] = references.into();
        }
    }

    /// A call that is in no reply, as a script's or an outside agent's, gets a step of its own.
    fn start_call(&mut self, id: &str, call: &CallId, tool: &str, headline: &str) {
        let agent = self.agent(id);
        if !agent.last_reply.is_some_and(|position| has_call(&agent.steps[position], call)) {
            let made =
                json!({"tool_call_id": call, "function_name": tool, "arguments": {"headline": headline}});
            self.push(
                id,
                json!({"source": "agent", "message": "", "tool_calls": [made], "llm_call_count": 0}),
            );
        }
    }

    fn end_call(&mut self, agent: &str, call: &CallId, output: &Output) {
        if let Some(result) = self.agent(agent).result_of(call) {
            result["content"] = with_pictures(&output.text, &output.images).into();
            if output.failed {
                result["extra"] = json!({"is_error": true});
            }
        }
    }

    fn id_of(&self, subtask: &str) -> String {
        format!("{}/{subtask}", self.run)
    }

    fn into_trajectory(mut self, ledger: &Ledger) -> Value {
        let subtasks: Vec<Value> = ledger
            .subtasks()
            .map(|subtask| {
                let mut trajectory = self.take(&subtask.id, &subtask.role, &subtask.brief);
                trajectory["trajectory_id"] = self.id_of(&subtask.id).into();
                trajectory["extra"] = json!({"status": ledger.status(&subtask.id)});
                trajectory
            })
            .collect();
        self.agent(TOP).usage = ledger.usage;
        let mut trajectory = self.take(TOP, &ledger.run_spec.agent, &ledger.run_spec.task);
        trajectory["trajectory_id"] = self.run.as_str().into();
        trajectory["notes"] =
            "The totals of tokens and cost include subtasks, summaries of histories and discarded replies."
                .into();
        if !subtasks.is_empty() {
            trajectory["subagent_trajectories"] = subtasks.into();
        }
        if let Some(result) = &ledger.result {
            trajectory["extra"] = json!({
                "status": result.status,
                "verified": result.verified,
                "summary": result.summary,
                "checks": result.checks,
            });
        }
        trajectory
    }

    /// One agent's trajectory. The format wants a step, so that of an agent that never started holds its `task`.
    fn take(&mut self, id: &str, role: &str, task: &str) -> Value {
        if self.agent(id).steps.is_empty() {
            self.push(id, json!({"source": "user", "message": task}));
        }
        let AgentSteps { steps, model, usage, .. } = std::mem::take(self.agent(id));
        json!({
            "schema_version": VERSION,
            "session_id": self.run,
            "agent": without_nulls(json!({
                "name": "crewhand",
                "version": env!("CARGO_PKG_VERSION"),
                "model_name": model,
                "extra": {"role": role},
            })),
            "final_metrics": without_nulls(json!({
                "total_prompt_tokens": usage.input_tokens,
                "total_completion_tokens": usage.output_tokens,
                "total_cached_tokens": usage.cached_tokens,
                "total_cost_usd": usage.cost,
                "total_steps": steps.len(),
            })),
            "steps": steps,
        })
    }
}

impl AgentSteps {
    /// Where the result of a call goes. A model may use an id again, so the latest counts.
    fn result_of(&mut self, call: &CallId) -> Option<&mut Value> {
        let step = self.steps.iter_mut().rfind(|step| has_call(step, call))?;
        let observation =
            step.as_object_mut()?.entry("observation").or_insert_with(|| json!({"results": []}));
        let results = observation["results"].as_array_mut()?;
        if results.last().is_none_or(|last| last["source_call_id"] != call.as_str()) {
            results.push(json!({"source_call_id": call}));
        }
        results.last_mut()
    }
}

fn has_call(step: &Value, call: &CallId) -> bool {
    step["tool_calls"].as_array().into_iter().flatten().any(|made| made["tool_call_id"] == call.as_str())
}

/// Pictures are only named, as a trajectory that points at a missing file is not valid, and it is often read elsewhere.
fn with_pictures(text: &str, images: &[Image]) -> String {
    let name = |image: &Image| image.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    images.iter().fold(text.into(), |text, image| format!("{text}\n[picture: {}]", name(image)))
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
