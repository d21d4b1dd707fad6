//! The checks on anything that moves a channel forward: promotions and resumptions.

use flotilla_compat::{Rule, Violation};

use super::draft::Draft;
use crate::{Catalogue, Problem, Result, Step};

/// Blocks the draft if it ends on a broken set. Returns the channel as it ends.
pub(super) fn check(draft: &mut Draft) -> Result<Catalogue> {
    let after = draft.enter_field()?;
    for platform in draft.touched_platforms() {
        for violation in after.violations(platform) {
            let problem = broken(draft, &violation);
            draft.block(platform, problem);
        }
    }
    for one in draft.moves.clone() {
        if matches!(one.step, Step::Promote(_)) && !after.judges(&one.release, one.platform) {
            draft.note(
                one.platform,
                format!("{} is not checked where what it requires is not shipped", one.release),
            );
        }
    }
    Ok(after)
}

fn broken(draft: &Draft, violation: &Violation) -> Problem {
    let hint = match &violation.rule {
        Rule::Requires(required) => {
            format!("promote a release that gives {required} first, or in the same command")
        }
        _ => "promote releases that fit together in one command".to_owned(),
    };
    Problem::refused("broken_set", format!("{} would be broken: {violation}", draft.scope.channel)).hint(hint)
}
