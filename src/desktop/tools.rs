//! The `gui_*` tools: their arguments, and what each would do.

use super::action::{self, Action, Verb};
use super::hands::{Done, Patience, fail};
use super::seat::Seat;
use super::tree::App;
use super::{Seats, screenshot};
use crate::protocol::text::clip;
use crate::protocol::{
    Effect, Intent, Output, Problem, Prompts, Scope, Subject, Tool, ToolSpec, arguments, lock,
};
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

const MOST_ACTIONS: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    List,
    Launch,
    Dump,
    Act,
    Screenshot,
}

struct GuiTool {
    kind: Kind,
    spec: Arc<ToolSpec>,
    seats: Arc<Seats>,
}

/// The arguments of all five. Each tool's schema says which are its own.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    #[serde(deserialize_with = "action::scalar")]
    app: Option<String>,
    command: String,
    #[serde(deserialize_with = "action::id")]
    expand: Option<u32>,
    #[serde(deserialize_with = "action::scalar")]
    find: Option<String>,
    actions: Vec<Action>,
    region: Option<Value>,
}

pub(super) fn all(seats: &Arc<Seats>, prompts: &Prompts) -> Result<Vec<Arc<dyn Tool>>, Problem> {
    let tools = [
        ("gui_list_windows", Kind::List),
        ("gui_launch", Kind::Launch),
        ("gui_dump_tree", Kind::Dump),
        ("gui_act", Kind::Act),
        ("gui_screenshot", Kind::Screenshot),
    ];
    let tool = |(name, kind)| {
        Ok(Arc::new(GuiTool { kind, spec: prompts.tool(name)?, seats: seats.clone() }) as Arc<dyn Tool>)
    };
    tools.into_iter().map(tool).collect()
}

impl GuiTool {
    fn parse(&self, value: &Value) -> Done<Arguments> {
        let mut given: Arguments = arguments(value)?;
        given.app.take_if(|app| app.trim().is_empty());
        given.find.take_if(|text| text.trim().is_empty());
        if self.kind == Kind::Act && !(1..=MOST_ACTIONS).contains(&given.actions.len()) {
            return fail(format!("`actions` must hold 1 to {MOST_ACTIONS} actions."));
        }
        for (index, action) in given.actions.iter().enumerate() {
            action.check().or_else(|why| {
                fail(format!("Nothing was done. Action {} ({}): {why}", index + 1, action.action))
            })?;
        }
        if self.kind == Kind::Launch && given.command.trim().is_empty() {
            return fail("`command` is empty.");
        }
        Ok(given)
    }

    /// What is to be done, to the application of that name.
    fn intent_on(&self, given: &Arguments, app: Option<&str>) -> Intent {
        let what = match self.kind {
            Kind::Launch => {
                return Intent::new(
                    &given.command,
                    Subject::Command(given.command.clone()),
                    Effect::Ordinary,
                );
            }
            Kind::List => return Intent::new("windows", Subject::None, Effect::Read),
            Kind::Dump => "read".into(),
            Kind::Screenshot => "picture".into(),
            Kind::Act => given.actions.iter().map(Action::to_string).collect::<Vec<_>>().join("; "),
        };
        let acts = given.actions.iter().any(|action| action.action != Verb::WaitUntil);
        let headline = format!("{}: {}", app.unwrap_or("desktop"), clip(&what, 160));
        let subject = app.map_or(Subject::None, |app| Subject::App(app.into()));
        let detail =
            (what.len() > 160).then(|| given.actions.iter().map(|action| format!("{action}\n")).collect());
        Intent {
            detail,
            ..Intent::new(headline, subject, if acts { Effect::Ordinary } else { Effect::Read })
        }
    }

    /// The application that a call is about, once it is permitted. A call that begins with a wait also
    /// waits for its application.
    async fn app(&self, seat: &Seat, scope: &Scope, given: &Arguments) -> Done<App> {
        let wait = given.actions.first().filter(|first| first.action == Verb::WaitUntil && !first.gone);
        let (patience, _waiting) =
            (Patience::new(wait.map(Action::timeout).unwrap_or_default()), scope.pulse.excuse());
        let app = seat.await_app(scope, given.app.as_deref(), &patience).await?;
        // The windows may have changed since the call was judged, and rules are about the one that is used.
        let judged = lock(&seat.memory).judged.remove(&scope.agent);
        if judged.as_ref() != Some(&app.name) {
            scope.run.broker.permit(scope, &self.spec.name, self.intent_on(given, Some(&app.name))).await?;
        }
        seat.admit(scope, &self.spec.name, &app).await?;
        Ok(app)
    }

    async fn list(seat: &Seat, scope: &Scope, wanted: Option<&str>) -> Done<Output> {
        let mut apps = seat.apps(scope).await?;
        if wanted.is_some() {
            apps.allowed =
                super::apps::candidates(&apps.allowed, wanted, None).into_iter().cloned().collect();
        }
        let windows = apps.allowed.iter().flat_map(|app| {
            app.windows.iter().map(|it| {
                json!({"app": app.name, "pid": app.pid, "title": it.title, "active": it.active, "bounds": it.bounds})
            })
        });
        Ok(Output { data: Some(windows.collect()), ..Output::text(apps.list(scope)) })
    }
}

impl Tool for GuiTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn intent<'a>(&'a self, arguments: &'a Value, scope: &'a Scope) -> BoxFuture<'a, Done<Intent>> {
        Box::pin(async move {
            let given = self.parse(arguments)?;
            let mut name = given.app.clone();
            if !matches!(self.kind, Kind::List | Kind::Launch)
                && !scope.typed
                && let Some(seat) = self.seats.at_hand(scope).await
                && let Ok(app) = seat.pick(scope, given.app.as_deref()).await
            {
                lock(&seat.memory).judged.insert(scope.agent.clone(), app.name.clone());
                name = Some(app.name);
            }
            Ok(Intent { lease: Some(super::lease(scope)), ..self.intent_on(&given, name.as_deref()) })
        })
    }

    fn run<'a>(&'a self, arguments: &'a Value, scope: &'a Scope) -> BoxFuture<'a, Done<Output>> {
        Box::pin(async move {
            let given = self.parse(arguments)?;
            let (seat, wanted) = (self.seats.get(scope).await?, given.app.as_deref());
            seat.check_presence(scope).await?;
            match self.kind {
                Kind::List => Self::list(&seat, scope, wanted).await,
                Kind::Launch => {
                    let started = seat.launch(scope, &self.seats.keeper, &given.command).await?;
                    if !started.failed {
                        super::flow::trail::note_launch(scope, &given.command);
                    }
                    Ok(started)
                }
                Kind::Dump => {
                    let app = self.app(&seat, scope, &given).await?;
                    seat.dump(scope, app, wanted, given.expand, given.find.as_deref()).await
                }
                Kind::Act => {
                    seat.count_call(scope)?;
                    seat.act(scope, self.app(&seat, scope, &given).await?, wanted, &given.actions).await
                }
                Kind::Screenshot => {
                    let region = given.region.as_ref().map(screenshot::region).transpose()?;
                    let unnamed = wanted.is_none() && lock(&seat.memory).last.is_none();
                    let whole_screen = unnamed && (scope.typed || seat.is_private());
                    let app = if whole_screen { None } else { Some(self.app(&seat, scope, &given).await?) };
                    seat.screenshot(scope, app, wanted, region).await
                }
            }
        })
    }
}
