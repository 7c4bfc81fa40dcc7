//! A replay from end to end: the setup, then each row that is not done yet.

use super::format::{Flow, Part, Step};
use super::plan::{Cells, Options, ReplayPlan, Resolution, file_name};
use super::player::Player;
use super::report::{Case, Report, RowStatus};
use super::results::{RecordedStatus, Results};
use super::table::Table;
use super::{heal, rejected};
use crate::desktop::Desktops;
use crate::desktop::actions::action::{Action, Verb};
use crate::desktop::actions::replay::StepError;
use crate::desktop::result::ToolResult;
use crate::protocol::{Scope, ToolError};
use futures::future::BoxFuture;
use std::time::Instant;

/// So many bad rows in a row are the fault of the flow, and not of the rows.
const MAX_BAD_IN_A_ROW: usize = 10;
const MAX_HEALINGS: usize = 5;
const MAX_SCREENSHOTS: usize = 20;
const CUT_OFF: &str = "cut off midway, so the application may or may not have it. A person must look, \
                       then run `gui replay` with `--cut-off enter` or `--cut-off done`.";

/// Is told how each case of a replay ended, and may offer healing.
pub trait ReplayObserver: Sync {
    fn ended(&self, case: &Case);

    /// Asks an operator to answer this task, if healing is on.
    fn consult(&self, _task: String) -> Option<BoxFuture<'_, Result<String, String>>> {
        None
    }
}

struct Replay<'a> {
    scope: &'a Scope,
    options: &'a Options,
    observer: &'a dyn ReplayObserver,
    player: Player<'a>,
    /// With the changes that healing has made.
    flow: Flow,
    report: &'a mut Report,
    progress: Progress,
    healings: usize,
    screenshots: usize,
    /// The error that stopped the replay, if a person must deal with it.
    fatal_error: Option<ToolError>,
}

/// How far the steps of the present case have got, proposed ones included.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Begun,
    CellUsed,
    MaybeSubmitted,
}

/// Where a part of a flow stopped.
struct Failure {
    step: String,
    step_error: StepError,
}

/// Runs a flow. `report` is true at every moment, so it can be shown if this is dropped. A step that fails is
/// described there. An error is anything else that stopped the replay.
pub async fn replay(
    desktops: &Desktops,
    scope: &Scope,
    plan: ReplayPlan,
    observer: &dyn ReplayObserver,
    report: &mut Report,
) -> ToolResult {
    let ReplayPlan { options, flow, mut data } = plan;
    report.flow = file_name(&options.flow);
    report.results = options.results_file();
    match &mut data {
        Some((table, results)) => list_rows(table, results, &options, report)?,
        None => report.cases.push(Case { name: report.flow.clone(), ..Case::default() }),
    }
    if report.cases.iter().all(|case| case.status != RowStatus::NotTried) {
        return Ok(());
    }
    let desktop = match desktops.browser_meant(scope, flow.app.as_deref()).await {
        _ if flow.opens_pages() => desktops.get_browser(scope).await?,
        Some(browser) if flow.all_steps().all(|step| step.action().is_some()) => browser,
        _ => desktops.get(scope).await?,
    };
    let player = Player::start(desktop, scope, &options.flow, flow.app.clone()).await?;
    // A secret that is missing must not stop a row halfway.
    for action in flow.all_steps().filter_map(Step::action) {
        player.revealed(action.text(), Cells::default()).await?;
    }
    let options = &options;
    let mut replay = Replay {
        scope,
        options,
        observer,
        player,
        flow,
        report,
        progress: Progress::Begun,
        healings: 0,
        screenshots: 0,
        fatal_error: None,
    };
    if replay.run_auxiliary(Part::Setup, "setup", Cells::default()).await {
        match &mut data {
            Some((table, results)) => replay.rows(table, results).await?,
            None => {
                let case = replay.report.cases[0].clone();
                replay.report.cases[0] = replay.case(case, Part::Steps, Cells::default()).await.0;
            }
        }
    }
    replay.fatal_error.map_or(Ok(()), Err)
}

fn results_error(error: impl std::fmt::Display) -> ToolError {
    ToolError::Failed(format!("Stopped, because a row's result cannot be written: {error}."))
}

/// Gives the report a case for each row that is asked for, as earlier replays left it.
fn list_rows(table: &Table, results: &mut Results, options: &Options, report: &mut Report) -> ToolResult {
    report.notes.append(&mut results.notes);
    let mut again = Vec::new();
    for (index, line) in table.rows.iter().enumerate() {
        if !options.asks_for(index + 1) {
            continue;
        }
        let mark = results.of(index);
        let settle =
            if mark == Some(RecordedStatus::Started) { options.cut_off } else { options.unconfirmed };
        let status = match (mark, settle) {
            (Some(RecordedStatus::Done), _) => RowStatus::DoneEarlier,
            (Some(RecordedStatus::Started), None) => RowStatus::CutOff,
            (Some(RecordedStatus::Unconfirmed), None) => RowStatus::Failed,
            (Some(RecordedStatus::Started | RecordedStatus::Unconfirmed), Some(Resolution::Done)) => {
                results.mark(index, RecordedStatus::Done, None).map_err(results_error)?;
                RowStatus::DoneEarlier
            }
            (mark, _) => {
                again.extend((mark == Some(RecordedStatus::Failed)).then(|| (index + 1).to_string()));
                RowStatus::NotTried
            }
        };
        let name = format!("row {} (line {})", index + 1, line.number);
        let unconfirmed = status == RowStatus::Failed;
        let error = match status {
            RowStatus::CutOff => Some(CUT_OFF.into()),
            RowStatus::Failed => {
                Some(format!("in an earlier replay, {}", results.error_of(index).unwrap_or_default()))
            }
            _ => None,
        };
        report.cases.push(Case { name, row: Some(index + 1), status, unconfirmed, error, ..Case::default() });
    }
    let again = crate::sys::text::clip(&again.join(", "), 200).into_owned();
    report.notes.extend(
        (!again.is_empty()).then(|| format!("Taken up again after an earlier failure: row {again}.")),
    );
    Ok(())
}

impl Replay<'_> {
    async fn rows(&mut self, table: &Table, results: &mut Results) -> ToolResult {
        let mut bad_in_a_row = 0;
        for at in 0..self.report.cases.len() {
            let case = self.report.cases[at].clone();
            let Some(index) = case.row.filter(|_| case.status == RowStatus::NotTried).map(|row| row - 1)
            else {
                continue;
            };
            let cells = Cells(Some((table, &table.rows[index])));
            // A row that cannot begin keeps the result that it has.
            self.player.wait_for_user().await?;
            results.mark(index, RecordedStatus::Started, None).map_err(results_error)?;
            self.report.cases[at] =
                Case { status: RowStatus::CutOff, error: Some(CUT_OFF.into()), ..case.clone() };
            let (case, can_go_on) = self.case(case, Part::Steps, cells).await;
            let failed = case.status == RowStatus::Failed;
            let error = case.error.clone();
            let mark = match failed {
                true if case.unconfirmed => RecordedStatus::Unconfirmed,
                true => RecordedStatus::Failed,
                false => RecordedStatus::Done,
            };
            self.report.cases[at] = case;
            results.mark(index, mark, error).map_err(results_error)?;
            bad_in_a_row = if failed { bad_in_a_row + 1 } else { 0 };
            if !failed {
                continue;
            }
            let Some(path) = self.options.rejected_file() else { break };
            rejected::save(&path, table, &self.report.cases).map_err(results_error)?;
            self.report.rejected = Some(path);
            if bad_in_a_row == MAX_BAD_IN_A_ROW {
                self.report.notes.push(format!("Stopped after {MAX_BAD_IN_A_ROW} bad rows in a row."));
                break;
            }
            if !can_go_on
                || !self.run_auxiliary(Part::Recover, &format!("after row {}", index + 1), cells).await
            {
                break;
            }
        }
        Ok(())
    }

    /// Runs a part that is in the report only if it fails. Returns whether it was done.
    async fn run_auxiliary(&mut self, part: Part, name: &str, cells: Cells<'_>) -> bool {
        if self.flow.part(part).is_empty() {
            return true;
        }
        let (case, _) = self.case(Case { name: name.into(), ..Case::default() }, part, cells).await;
        let done = case.status == RowStatus::Done;
        self.report.cases.extend((!done).then_some(case));
        done
    }

    /// Runs a part for a case. Also returns whether another row could follow.
    async fn case(&mut self, mut case: Case, part: Part, cells: Cells<'_>) -> (Case, bool) {
        let start = Instant::now();
        self.progress = Progress::Begun;
        let outcome = self.part(part, cells).await;
        case.status = RowStatus::Done;
        case.seconds = start.elapsed().as_secs_f64();
        let mut can_go_on = true;
        if let Err(Failure { step, step_error }) = outcome {
            case.unconfirmed = case.row.is_some() && self.progress == Progress::MaybeSubmitted;
            let dialogs = self.player.dialogs().await;
            let dialogs = if dialogs.is_empty() { dialogs } else { format!("\nOpen now:\n{dialogs}") };
            let notices = self.player.notices().await;
            let error = format!("{step}\n{}{dialogs}{notices}", step_error.error);
            case.status = RowStatus::Failed;
            case.error = Some(self.scope.run.secrets.mask(&error).into());
            self.fatal_error = Some(step_error.error).filter(|error| !matches!(error, ToolError::Failed(_)));
            can_go_on = step_error.reachable && self.fatal_error.is_none();
            if can_go_on && self.screenshots < MAX_SCREENSHOTS {
                self.screenshots += 1;
                case.screenshot = self.player.screenshot().await.map(|image| image.path);
            }
        }
        self.observer.ended(&case);
        (case, can_go_on)
    }

    async fn part(&mut self, part: Part, cells: Cells<'_>) -> Result<(), Failure> {
        let not_started = |error: ToolError| Failure { step: "its start".into(), step_error: error.into() };
        let _lock = self.player.lock_desktop().await.map_err(not_started)?;
        let is_row = part == Part::Steps && cells.0.is_some();
        self.player.start_part(is_row).await.map_err(not_started)?;
        let mut index = 0;
        let mut dialogs = String::new();
        while let Some(step) = self.flow.part(part).get(index).cloned() {
            if step.action().is_none_or(|it| it.action != Verb::WaitUntil) {
                dialogs = self.player.dialogs().await;
            }
            let next = self.flow.part(part).get(index + 1).cloned();
            let Err(step_error) = self.play(&step, next.as_ref(), cells).await else {
                index += 1;
                continue;
            };
            match Box::pin(self.heal(part, index, &step, &step_error, cells)).await {
                Some(steps) => index += steps,
                None => return Err(Failure { step: format!("{}: {step}", part.step(index)), step_error }),
            }
        }
        // With no assertion after it, a refusal would otherwise be put down to the next row.
        let asserts =
            |it: &Action| it.action == Verb::WaitUntil && (it.target.is_control() || it.text.is_some());
        let asserted = self.flow.steps.last().and_then(Step::action).is_none_or(asserts);
        if is_row && !asserted && dialogs.is_empty() && !self.player.dialogs().await.is_empty() {
            let why = "It opened a dialog. If that is as it should be, end the flow by answering it or waiting for it.";
            let step_error =
                StepError { error: ToolError::Failed(why.into()), untouched: false, reachable: true };
            return Err(Failure { step: format!("{}, the last", part.step(index - 1)), step_error });
        }
        Ok(())
    }

    async fn play(&mut self, step: &Step, next: Option<&Step>, cells: Cells<'_>) -> Result<(), StepError> {
        let played = self.player.play(step, next, cells).await;
        if !played.as_ref().is_err_and(|step_error| step_error.untouched) {
            let may_submit = step.presses() || played.as_ref().is_ok_and(|done| done.may_have_saved);
            if self.progress == Progress::CellUsed || (self.progress == Progress::Begun && step.uses_a_cell())
            {
                self.progress = if may_submit { Progress::MaybeSubmitted } else { Progress::CellUsed };
            }
        }
        played.map(drop)
    }

    /// Has the operator propose steps in place of one, and keeps them if they work. Returns how many they are.
    async fn heal(
        &mut self,
        part: Part,
        index: usize,
        step: &Step,
        step_error: &StepError,
        cells: Cells<'_>,
    ) -> Option<usize> {
        let healable =
            step_error.untouched && step_error.reachable && matches!(step_error.error, ToolError::Failed(_));
        if !healable || self.healings == MAX_HEALINGS {
            return None;
        }
        let place = part.step(index);
        let flow = self.flow.to_string();
        let tree = self.player.tree().await;
        let failed = format!("{place}: {step}");
        let error = step_error.error.to_string();
        let values = [("flow", &*flow), ("step", &failed), ("error", &error), ("tree", &tree)];
        let task = self.scope.run.prompts.fill("flow-heal", &values);
        let answer = self.observer.consult(self.scope.run.secrets.mask(&task).into())?.await;
        self.healings += 1;
        let next = self.flow.part(part).get(index + 1).cloned();
        let tried = async {
            let steps = heal::proposed_steps(step, &answer?)
                .map_err(|why| format!("The proposal was refused: {why}."))?;
            for step in &steps {
                if let Err(step_error) = self.play(step, next.as_ref(), cells).await {
                    return Err(format!("The proposed {step} failed. {}", step_error.error));
                }
            }
            Ok::<_, String>(steps)
        };
        match tried.await {
            Ok(steps) => {
                let new: String = steps.iter().map(|it| format!("\n+  - {it}")).collect();
                let length = steps.len();
                let name = &self.report.flow;
                self.report.proposals.push(format!(
                    "Healed for this replay. To keep it, change {place} of {name}:\n-  - {step}{new}"
                ));
                self.flow.part(part).splice(index..=index, steps);
                Some(length)
            }
            Err(why) => {
                self.report.notes.push(format!("Not healed: {place}. {why}"));
                None
            }
        }
    }
}
