use flotilla_compat::listed;
use flotilla_control::api::ListProposals;
use flotilla_workflows::Proposal;

use crate::context::Context;
use crate::ui::{Done, document, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Those that have ended, too
    #[arg(long)]
    all: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let list = cx.call(ListProposals { all: args.all })?;
    cx.ui.say(if list.proposals.is_empty() {
        "No change is waiting.".to_owned()
    } else {
        text(&list.proposals)
    });
    document(list)
}

pub(super) fn text(proposals: &[Proposal]) -> String {
    let row = |proposal: &Proposal| {
        let people = listed(proposal.approvals.iter().map(|party| &party.person));
        [
            proposal.id.to_string(),
            proposal.end.map_or("open".to_owned(), |end| end.to_string()),
            proposal.summary.clone(),
            proposal.proposer.person.clone(),
            format!("{} of {} {people}", proposal.approvals.len(), proposal.needed),
            proposal.at.map(crate::time::shown).unwrap_or_default(),
        ]
    };
    table(["PROPOSAL", "STATE", "CHANGE", "BY", "APPROVALS", "AT (UTC)"], proposals.iter().map(row))
}
