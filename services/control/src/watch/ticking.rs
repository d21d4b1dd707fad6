//! Whether something is doing the timed work, and what it last found.

use flotilla_store::TickNote;
use flotilla_workflows::plan::ShipmentReport;
use flotilla_workflows::{Author, Result};

use crate::control::Control;

pub(crate) struct Ticking(Option<TickNote>);

impl Ticking {
    /// A note that cannot be read must not keep anyone from seeing the rest.
    pub(crate) fn read(control: &Control) -> Self {
        Self(TickNote::read(control.ledger.store()).ok().flatten())
    }

    pub(crate) fn problem(&self, control: &Control) -> Option<String> {
        let since = match &self.0 {
            Some(note) if control.now() < note.next_by => return None,
            Some(note) => format!("since {:.0}", note.at),
            None => "yet".to_owned(),
        };
        Some(format!(
            "nothing is judging rollouts or taking steps, as no admin plane or tick has run {since}; \
             start flotilla serve with --admin-listen, or have cron run: flotilla tick"
        ))
    }

    /// The shipments, ramps and scheduled changes that wait.
    pub(crate) fn waiting(&self, control: &Control) -> Result<Vec<ShipmentReport>> {
        let timer = Author::timer();
        let world = control.world(&timer);
        let recent = self.0.as_ref().filter(|note| control.now() < note.next_by);
        let judged = recent.map(|note| note.judged.clone()).unwrap_or_default();
        Ok([ShipmentReport::open(world, &judged)?, ShipmentReport::scheduled(world)].concat())
    }
}
