use flotilla_workflows::plan::{Cancel, CancelShipment};
use flotilla_workflows::{ProposalId, ShipmentId};

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A proposal like p12, or a shipment like s12
    #[arg(value_name = "ID", value_parser = waiting)]
    waiting: Waiting,
    #[command(flatten)]
    review: Review,
}

#[derive(Clone)]
enum Waiting {
    Proposal(ProposalId),
    Shipment(ShipmentId),
}

fn waiting(text: &str) -> Result<Waiting, &'static str> {
    let read = text.parse().map(Waiting::Shipment).or_else(|_| text.parse().map(Waiting::Proposal));
    read.map_err(|_| "write a proposal like p12, or a shipment like s12")
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    match args.waiting {
        Waiting::Proposal(proposal) => change::run(cx, Cancel { proposal }, &args.review, Consent::NotNeeded),
        Waiting::Shipment(shipment) => {
            change::run(cx, CancelShipment { shipment }, &args.review, Consent::NotNeeded)
        }
    }
}
