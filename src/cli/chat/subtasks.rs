//! Following and steering single subtasks: `/status`, `@ID TEXT` and `/stop ID`.

use super::{Conversation, Next, mentions};
use crate::cli::output;
use crate::cli::overview::{Overview, State, fitted};
use crate::journal::{Journal, Ledger, store};
use crate::protocol::{Problem, Status, Subtask};
use crate::runtime::{RunHandle, RunRequest, SteerError};
use crate::sys::text::{inert, nearest, one_line};
use console::{style, truncate_str};

/// `/status` gives a row to each subtask in these states, with those that need the user nearest to the prompt.
const DETAILED: [State; 4] = [State::Running, State::Paused, State::Blocked, State::Failed];

/// It only names the others.
const NAMED: [State; 5] = [State::Done, State::Retried, State::Stopped, State::Skipped, State::Waiting];

/// What follows a leading `@`, less the punctuation that parts it from the text, and that text.
pub fn split_address(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().strip_prefix('@')?;
    let parts = |c: char| c.is_whitespace() || ":,;：，".contains(c);
    let (word, text) = line.split_once(parts).unwrap_or((line, ""));
    Some((without_punctuation(word), text.trim_start()))
}

fn without_punctuation(word: &str) -> &str {
    word.trim_end_matches(|c: char| !c.is_alphanumeric() && !"_-/".contains(c))
}

impl Conversation {
    /// The id and the text of a message that starts with `@ID`. While there are subtasks to steer, whatever is no
    /// attachment counts as an id, so that a slip does not send the message to all.
    pub(super) fn addressee<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (id, text) = split_address(line)?;
        let is_attachment = mentions::starts_with_attachment(line);
        let is_meant = |ledger: &Ledger| {
            let is_near = nearest(id, ledger.subtasks().map(|subtask| subtask.id.as_str())).is_some();
            ledger.subtask(id).is_some() || (!is_attachment && (is_near || ledger.unended().next().is_some()))
        };
        self.with_ledger(is_meant).unwrap_or(false).then_some((id, text))
    }

    pub(super) async fn message_subtask(&self, id: &str, text: &str) -> Result<Next, Problem> {
        if let Some((second, _)) = split_address(text)
            && self.with_ledger(|ledger| ledger.subtask(second).is_some())?
        {
            let what = "A message can go to one subtask or to all, so nothing was sent.";
            return Err(Problem::new(what, "Send it to each in turn."));
        }
        let said = self.with_attachments(text).await?;
        if !said.pictures.is_empty() {
            let what = "A picture cannot be sent to one subtask, so nothing was sent.";
            return Err(Problem::new(what, "Name its path without @, for the subtask to read."));
        }
        self.steer(|handle| handle.message_subtask(id, &said.text))?;
        Ok(Next::Resume)
    }

    pub(super) fn stop_subtask(&self, id: &str) -> Result<(), Problem> {
        if id.is_empty() {
            let unended = self.transcript.unended();
            let ids = match unended.is_empty() {
                true => "No subtask is at work.".into(),
                false => format!("The ids are {}.", fitted(&unended, 400)),
            };
            return Err(Problem::new(
                "/stop needs the id of a subtask.",
                format!("{ids} Ctrl-C stops the whole turn."),
            ));
        }
        self.steer(|handle| handle.stop_subtask(without_punctuation(id.trim_start_matches('@'))))?;
        if self.turn.is_none() {
            self.transcript.note("It ends when the crew goes on.");
        }
        Ok(())
    }

    pub(super) fn show_status(&self) -> Result<(), Problem> {
        // A run that was killed has no result to say that it stopped.
        let is_at_work = self.turn.is_some() || store::is_running(self.run()?);
        self.transcript.show(&self.with_ledger(|ledger| status(ledger, is_at_work, output::width()))?);
        Ok(())
    }

    /// Between turns, the run is opened just for this.
    fn steer(&self, steer: impl FnOnce(&RunHandle) -> Result<(), SteerError>) -> Result<(), Problem> {
        let handle = match &self.turn {
            Some(turn) => turn.handle.clone(),
            None => RunRequest::resume(self.open_journal()?, Some("Go on.".into()))?.handle(),
        };
        Ok(steer(&handle)?)
    }

    /// For recording something between turns.
    pub(super) fn open_journal(&self) -> Result<std::sync::Arc<Journal>, Problem> {
        let journal = Journal::open(self.run()?, self.transcript.clone(), &self.host.secrets)?;
        journal
            .begin(None)
            .map_err(|error| Problem::new(error.to_string(), "Free some space, and try again."))?;
        Ok(journal)
    }
}

/// All the subtasks of the conversation, and its totals.
fn status(ledger: &Ledger, is_at_work: bool, width: usize) -> String {
    let overview = Overview::of(ledger, 0);
    let overview = if is_at_work { overview } else { overview.paused() };
    let mut lines = overview.lines(&NAMED, usize::MAX);
    let totals = lines.remove(0);
    let id_width = overview.ids(&DETAILED).iter().map(|id| id.len()).max().unwrap_or(0);
    for state in DETAILED {
        for subtask in overview.ids(&[state]).into_iter().filter_map(|id| ledger.subtask(id)) {
            let start =
                format!("{} {:id_width$}", state.look().apply_to(format!("{:7}", state.word())), subtask.id);
            let room = width.saturating_sub(id_width + 11).max(40);
            let detail = one_line(&detail(ledger, subtask, state), 400);
            lines.push(format!("{start}  {}", style(truncate_str(&inert(&detail), room, "…")).dim()));
        }
    }
    lines.push(totals);
    lines.join("\n")
}

/// What it is doing, or why it ended.
fn detail(ledger: &Ledger, subtask: &Subtask, state: State) -> String {
    let Some(agent) = ledger.agents.get(&subtask.id) else { return String::new() };
    let doing = match (&agent.ending, agent.open.front()) {
        (Some(ending), _) if matches!(ending.status, Status::Failure | Status::Blocked) => {
            return ending.summary.clone();
        }
        (Some(ending), _) => return format!("{}: {}", ending.status, ending.summary),
        (None, _) if state == State::Paused => subtask.brief.clone(),
        (None, _) if agent.is_queued => "in the merge queue".into(),
        (None, Some(call)) if call.name == "finish" => "being checked".into(),
        (None, Some(call)) => {
            let object = ["command", "path"].iter().find_map(|name| call.arguments[name].as_str());
            format!("{} {}", call.name, object.unwrap_or_default())
        }
        (None, None) => "thinking".into(),
    };
    format!("step {} · {doing}", agent.steps)
}
