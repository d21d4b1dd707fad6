//! What waits, and the timed work that moves it on.

use flotilla_signing::Progress;
use flotilla_store::SampleWatch;
use flotilla_workflows::plan::ShipmentReport;
use flotilla_workflows::{Author, Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commit::site::publish_site;
use crate::commit::{Outcome, Taken};
use crate::control::Control;
use crate::http::http_client;
use crate::publish::Depth;
use crate::upkeep::background::{halt_on_alarms, renew};
use crate::upkeep::ticker::Ticker;
use crate::upkeep::webhook::courier::Courier;
use crate::upkeep::webhook::webhooks;
use crate::watch::ticking::Ticking;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListShipments {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShipmentList {
    /// The last shipments that have ended, and then all that waits, each with its steps to come.
    pub shipments: Vec<ShipmentReport>,
    /// Set while something waits, and no admin plane or tick is moving it on.
    pub ticking_problem: Option<String>,
}

operation!(ListShipments => ShipmentList, Get "shipments", Viewer, "List the shipments, ramps and scheduled changes, and what each waits for", |_, control, author, _| {
    let ticking = Ticking::read(control);
    let world = control.world(author);
    let mut waiting = ticking.waiting(control)?;
    waiting.iter_mut().try_for_each(|report| report.foresee(world))?;
    let ticking_problem = ticking.problem(control).filter(|_| !waiting.is_empty());
    Ok(ShipmentList { shipments: [ShipmentReport::ended(world), waiting].concat(), ticking_problem })
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tick {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Ticked {
    pub changed: bool,
    pub steps: Vec<Taken>,
    /// What still waits.
    pub shipments: Vec<ShipmentReport>,
    /// What failed. The next tick tries it again.
    pub faults: Vec<Problem>,
}

operation!(Tick => Ticked, Post "tick", Manager, "Do the timed work that is due, once", tick);

fn tick(_: Tick, control: &mut Control, _: &Author, progress: &dyn Progress) -> Result<Ticked> {
    control.check_can_commit()?;
    let mut faults = Vec::from_iter(control.check_clock().err());
    // A new webhook's starting point is fixed before this makes an entry. A missing secret must not keep a halt back.
    let hooks = webhooks(control).unwrap_or_else(|problem| {
        faults.push(problem);
        Vec::new()
    });
    let couriers = Vec::from_iter(
        hooks.into_iter().map(|hook| (hook.name.clone(), hook.transit(), Courier::new(control, hook))),
    );

    let mut outcomes =
        halt_on_alarms(control, &mut SampleWatch::default()).unwrap_or_else(|problem| vec![Err(problem)]);
    outcomes.extend(Ticker::for_cron().run(control));
    let steps = Vec::from_iter(outcomes.iter().flatten().filter_map(Outcome::taken));
    faults.extend(outcomes.into_iter().filter_map(Result::err));
    faults.extend(renew(control).err());
    // An earlier tick may have died between an entry and its publication.
    faults.extend(publish_site(control, Depth::Feeds, progress).err());

    for (name, transit, mut courier) in couriers {
        let client = http_client(transit)?;
        let mut too_large = Vec::new();
        let delivered = courier.deliver(
            control,
            |delivery| delivery.post(&client, control),
            |entry| too_large.push(entry),
        );
        let refused = |entry| {
            Problem::environment(
                "too_large",
                format!("the receiver refuses even the short body of entry {entry}"),
            )
        };
        faults.extend(
            too_large
                .into_iter()
                .map(refused)
                .chain(delivered.err())
                .map(|fault| fault.about(format!("webhook {name}"))),
        );
    }
    faults.dedup();
    Ok(Ticked {
        changed: !steps.is_empty(),
        steps,
        shipments: Ticking::read(control).waiting(control)?,
        faults,
    })
}
