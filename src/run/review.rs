//! Having a fresh tester rule on changes to the user's tests. Its ruling on one set of changes stands,
//! so finishing again does not get a second opinion.

use super::confirmation::Confirmation;
use super::own_tests::{self, Findings, REVIEWER};
use super::sections::{joined, section};
use super::{Crew, Stop, report};
use crate::journal::Ledger;
use crate::protocol::{Dispatch, Event, HarnessPlan, SnapshotId, Status, Subtask, TOP, TestDispute};
use crate::sys::text::digest;

/// How often one finish may meet a dispute. More arise only if the testers themselves keep changing tests.
const DISPUTE_LIMIT: u32 = 4;

pub enum Ruling {
    /// The user's own tests pass, or the task asked for the changes to them.
    Accepted,
    /// The top agent must wait for the tester, and then finish again.
    Pending,
    Rejected {
        why: String,
        ruling: String,
    },
}

/// Holds the snapshot `delivered`, on which the checks have just passed, against the user's own tests.
pub async fn ruling(
    crew: &Crew,
    delivered: &SnapshotId,
    confirmation: Option<Confirmation>,
) -> Result<Ruling, Stop> {
    let known = crew.journal.ledger(|ledger| {
        let dispute = ledger.evidence.dispute.clone();
        dispute.filter(|dispute| dispute.tree == *delivered && ledger.subtask(&dispute.review).is_some())
    });
    let dispute = match known {
        Some(dispute) => Some(dispute),
        None => raise_dispute(crew, delivered).await?,
    };
    // With a dispute, the run is not verified anyway.
    let unconfirmed = match confirmation.filter(|_| dispute.is_none()) {
        Some(confirmation) => Box::pin(confirmation.doubts(crew, delivered)).await,
        None => Vec::new(),
    };
    crew.top.log(Event::TestsCompared { dispute: dispute.clone(), unconfirmed });
    crew.recording()?;
    let Some(TestDispute { why, review, .. }) = dispute else { return Ok(Ruling::Accepted) };
    let has_reviewer = has_reviewer(crew).await;
    Ok(crew.journal.ledger(|ledger| match (ledger.subtask(&review), ledger.status(&review)) {
        (None, _) if !has_reviewer => {
            Ruling::Rejected { why, ruling: "No model is set up for a tester.".into() }
        }
        (None, _) => {
            Ruling::Rejected { why, ruling: "The tests kept changing while they were reviewed.".into() }
        }
        (Some(_), Status::Pending) => Ruling::Pending,
        (Some(_), Status::Success) => Ruling::Accepted,
        (Some(subtask), _) => Ruling::Rejected { why, ruling: report::outcome(ledger, subtask, 2_000) },
    }))
}

/// An outside agent can work alone with no model set up.
async fn has_reviewer(crew: &Crew) -> bool {
    let reviewer = crew.services.config.roles.get(REVIEWER).filter(|_| crew.top.role.outside.is_some());
    let Some(reviewer) = reviewer else { return true };
    crew.services.gateway.describe(&reviewer.model, &crew.top).await.is_ok()
}

/// Whether there is a review that the top agent has to wait for.
pub fn is_pending(ledger: &Ledger) -> bool {
    let review = ledger.evidence.dispute.as_ref().and_then(|dispute| ledger.subtask(&dispute.review));
    review.is_some_and(|review| ledger.ending(&review.id).is_none()) && ledger.ending(TOP).is_none()
}

/// Dispatches the review, unless these very changes have had one.
async fn raise_dispute(crew: &Crew, delivered: &SnapshotId) -> Result<Option<TestDispute>, Stop> {
    let Some(baseline) = crew.baseline_of_tests().await else { return Ok(None) };
    let Some(findings) = own_tests::examine(crew, &baseline, delivered).await? else { return Ok(None) };
    let why = findings.sentences.join(" ");
    // A later message of the user's may ask for what the task did not.
    let messages = crew.journal.ledger(|ledger| ledger.messages.len());
    let changes = if findings.diff.is_empty() { delivered.as_str() } else { &findings.diff };
    let review = format!("review-tests-{}", &digest(format!("{messages} {why} {changes}"))[..8]);
    let is_new = crew.journal.ledger(|ledger| ledger.subtask(&review).is_none());
    if is_new && crew.agent(TOP, |top| top.disputes) < DISPUTE_LIMIT && has_reviewer(crew).await {
        let subtask = Subtask {
            id: review.clone().into(),
            role: REVIEWER.into(),
            brief: brief(crew, findings),
            ..Subtask::default()
        };
        let plan = Dispatch { subtasks: vec![subtask], ..Dispatch::default() };
        crew.top.log(Event::Dispatched { call: HarnessPlan::Review.call(), plan });
    }
    Ok(Some(TestDispute { why, review: review.into(), tree: delivered.into() }))
}

fn brief(crew: &Crew, findings: Findings) -> String {
    let text = joined(vec![
        findings.sentences.join("\n"),
        section("Without those changes", &joined(findings.outputs)),
        section("The changes to the tests and what runs them", &findings.diff),
    ]);
    crew.top.run.prompts.fill("review-tests", &[("findings", &crew.services.secrets.mask(&text))])
}
