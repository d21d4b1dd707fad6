//! Recording what was learnt about two releases.

use flotilla_compat::ReleaseId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use crate::ledger::{Event, State};
use crate::problem::{Problem, Result};
use crate::release::Finding;

const MAX_FINDING_BYTES: usize = 4096;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub pair: [ReleaseId; 2],
    /// `None` forgets what was recorded.
    pub finding: Option<Finding>,
}

pub(super) fn intent(state: &State, request: &Record) -> Result<Intent> {
    let (a, b) = (state.release(&request.pair[0])?, state.release(&request.pair[1])?);
    if a.id.component == b.id.component {
        return Err(
            Problem::input("bad_input", "a pair is two releases of different components").in_field("pair")
        );
    }
    let known = state.pair_results.finding(&a.id, &b.id);
    let mut intent = Intent::new("record", String::new());
    let what = match &request.finding {
        Some(Finding::Tested { link: text } | Finding::Bad { why: text })
            if text.trim().is_empty() || text.len() > MAX_FINDING_BYTES =>
        {
            return Err(Problem::input(
                "bad_input",
                format!("a link or a reason takes 1 to {MAX_FINDING_BYTES} bytes"),
            )
            .in_field("evidence"));
        }
        Some(Finding::Tested { link }) => {
            let is_plain =
                !link.contains(|c: char| c.is_whitespace() || c.is_control() || "<>\"\\".contains(c));
            if !is_plain || !url::Url::parse(link).is_ok_and(|url| crate::config::is_web(&url)) {
                return Err(Problem::input(
                    "bad_input",
                    "the link must be an http or https URL, such as that of the test run",
                )
                .in_field("evidence"));
            }
            let refuse = |why: String, hint: String| {
                Problem::refused("incompatible", format!("this pair cannot count as tested: {why}"))
                    .hint(hint)
            };
            let against =
                state.term_against(a.part(), b.part()).or_else(|| state.term_against(b.part(), a.part()));
            if let Some(why) = against {
                intent.refuse(refuse(why, "stage a release with a wider contract".into()));
            }
            // A test that passes again by luck must not silently undo a finding.
            if let Some(Finding::Bad { why }) = &known {
                intent.refuse(refuse(
                    format!("it is known to be bad ({why})"),
                    format!("first run: flotilla record forget {} {}", a.id, b.id),
                ));
            }
            "tested"
        }
        Some(Finding::Bad { .. }) => "bad",
        None => "unknown",
    };
    intent.summary = format!("record {} with {} as {what}", a.id, b.id);
    if known == request.finding {
        return Ok(intent);
    }
    intent
        .events
        .push(Event::PairRecorded { pair: [a.id.clone(), b.id.clone()], finding: request.finding.clone() });
    Ok(intent)
}
