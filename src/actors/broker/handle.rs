//! The handle through which agents, tools and front ends send the broker its messages.

use super::{BrokerActor, Message, NAME, Running, desktop_starter};
use crate::actors::restarting::RestartingActor;
use crate::broker::{Hooks, LeaseHolder, NESTED, RunCheckpoints, Toolboxes, Tools};
use crate::desktop::registry::StartActor;
use crate::policy::{HookAdvice, PermissionChecker};
use crate::protocol::{
    AccessLevel, Call, Intent, Lost, Output, PathFilter, Problem, ReleaseCause, Scope, ToolCaller, ToolError,
    ToolSpec,
};
use futures::future::BoxFuture;
use ractor::RpcReplyPort;
use serde_json::Value;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use tokio_util::sync::CancellationToken;

/// How deep calls may nest, as when a script calls a script.
const NESTING_LIMIT: usize = 8;

/// How often a message that is safe to repeat is sent while the actor crashes.
const TRIES: u32 = 4;

/// There is one for each `Runtime`, shared by its runs. Cheap to clone.
#[derive(Clone)]
pub struct Broker {
    actor: Arc<RestartingActor<BrokerActor>>,
    permits: Arc<PermissionChecker>,
    hooks: Hooks,
    /// Numbers the calls that no model made.
    calls_made: Arc<AtomicU64>,
}

impl Broker {
    /// `make_toolboxes` is called now, and again after each crash. It must start and contact nothing.
    pub fn new(
        make_toolboxes: impl Fn(StartActor) -> Result<Toolboxes, Problem> + Send + Sync + 'static,
        permits: PermissionChecker,
        checkpoints: RunCheckpoints,
        hooks: Hooks,
    ) -> Result<Self, Problem> {
        let permits = Arc::new(permits);
        let running = Running::default();
        let actor = BrokerActor {
            first_toolboxes: Arc::new(Mutex::new(Some(make_toolboxes(desktop_starter(&running))?))),
            running,
            make_toolboxes: Arc::new(make_toolboxes),
            permits: permits.clone(),
            checkpoints,
            hooks: hooks.clone(),
        };
        Ok(Self {
            actor: Arc::new(RestartingActor::new(NAME, actor)),
            permits,
            hooks,
            calls_made: Arc::default(),
        })
    }

    /// Gets every toolbox ready for a run.
    pub async fn open(&self, scope: &Scope) -> Result<(), Problem> {
        scope.run.secrets.discover(&scope.env, &scope.run.place.root);
        // The opening stops if its caller stops waiting.
        let cancel = CancellationToken::new();
        let _cancels_on_drop = cancel.clone().drop_guard();
        let scope = Scope { cancel, ..scope.clone() };
        self.ask(|reply| Message::Open { scope: scope.clone().into(), reply }).await.map_err(as_problem)?
    }

    /// The tools to put in this scope's next request.
    pub async fn offer(&self, scope: &Scope) -> Result<Vec<Arc<ToolSpec>>, Lost> {
        let tools = self.list_tools(scope, true).await?;
        Ok(tools.iter().filter(|tool| tool.listed()).map(|tool| tool.spec().clone()).collect())
    }

    /// The names of the MCP and script tools that this scope's role has.
    pub async fn outside_tools(&self, scope: &Scope) -> Result<Vec<String>, Lost> {
        let tools = self.list_tools(scope, false).await?;
        Ok(tools.iter().map(|tool| tool.spec().name.clone()).filter(|name| !scope.role.has(name)).collect())
    }

    /// Runs a model's call. Its result is in the journal unless the error is `Lost`.
    pub async fn run(&self, scope: &Scope, call: Call) -> Result<Output, ToolError> {
        let scope = Box::new(Scope { call: call.id.as_str().into(), ..scope.clone() });
        let abandoned = CancellationToken::new();
        let _abandons_on_drop = abandoned.clone().drop_guard();
        self.actor.call(|reply| Message::Call { scope, call, abandoned, reply }).await?
    }

    /// Frees an agent's leases before it waits for others, who may need them.
    pub fn give_up_leases(&self, scope: &Scope) {
        // A crash frees them too.
        self.actor.cast(Message::GiveUpLeases(LeaseHolder::of(scope))).ok();
    }

    /// Lets go of all that was held for something that has ended. A crash does so too.
    pub async fn release(&self, scope: &Scope, ended: ReleaseCause) {
        self.actor.call(|reply| Message::Release { scope: scope.clone().into(), ended, reply }).await.ok();
    }

    /// What the scope's agent has yet to hear of its background commands that have exited.
    pub async fn exits(&self, scope: &Scope) -> Result<Vec<String>, Lost> {
        Ok(self.ask(Message::Toolboxes).await?.shell.take_exits(scope))
    }

    pub async fn toolboxes(&self) -> Result<Arc<Toolboxes>, Problem> {
        self.ask(Message::Toolboxes).await.map_err(as_problem)
    }

    /// Closes the connections and desktops in good order, as the process is about to exit.
    pub async fn close(&self) {
        if let Ok(toolboxes) = self.toolboxes().await {
            toolboxes.close().await;
        }
    }

    async fn list_tools(&self, scope: &Scope, remember: bool) -> Result<Tools, Lost> {
        self.ask(|reply| Message::ListTools { scope: scope.clone().into(), remember, reply }).await
    }

    /// For a message that is safe to send again.
    async fn ask<T>(&self, message: impl Fn(RpcReplyPort<T>) -> Message) -> Result<T, Lost> {
        for _ in 1..TRIES {
            if let Ok(answer) = self.actor.call(&message).await {
                return Ok(answer);
            }
        }
        self.actor.call(message).await
    }
}

fn as_problem(lost: Lost) -> Problem {
    Problem::new(format!("{TRIES} times in a row, {lost}."), "This is a fault in crewhand. Please report it.")
}

impl ToolCaller for Broker {
    fn call<'a>(
        &'a self,
        scope: &'a Scope,
        tool: &'a str,
        arguments: Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            if scope.call.matches(NESTED).count() >= NESTING_LIMIT {
                return Err(ToolError::Failed(format!("Calls are nested over {NESTING_LIMIT} deep.")));
            }
            let number = self.calls_made.fetch_add(1, Ordering::Relaxed);
            let id = format!("{}{NESTED}{number}", scope.call);
            self.run(scope, Call { id: id.into(), name: tool.into(), arguments, broken: None }).await
        })
    }

    fn permit<'a>(
        &'a self,
        scope: &'a Scope,
        tool: &'a str,
        intent: Intent,
    ) -> BoxFuture<'a, Result<AccessLevel, ToolError>> {
        Box::pin(async move {
            let advice = match tool {
                "shell" => self.hooks.before_command(scope, &intent).await?,
                _ => HookAdvice::None,
            };
            Ok(self.permits.permit(scope, tool, &intent, &advice).await?.access_level)
        })
    }

    fn readable_filter(&self, scope: &Scope, top: &Path) -> PathFilter {
        self.permits.readable_filter(scope, top)
    }
}
