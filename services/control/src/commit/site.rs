//! The product's static site, as commands meet it: checked before a commit, and published after it.

use flotilla_signing::{Progress, Silent};
use flotilla_workflows::plan::{MoveSite, Request};
use flotilla_workflows::{Author, Event, Problem, Result, State};

use super::{Terms, standing};
use crate::control::Control;
use crate::publish::{Depth, IN_THE_WAY, Published, Strangers};

impl Control {
    /// Brings the site up to date. `None` if the product has no site.
    pub fn publish(&mut self, depth: Depth, progress: &dyn Progress) -> Result<Option<Published>> {
        self.publish_since(None, depth, progress)
    }

    fn publish_since(
        &mut self,
        before: Option<&State>,
        depth: Depth,
        progress: &dyn Progress,
    ) -> Result<Option<Published>> {
        let published = match &self.publisher {
            Some(publisher) => Some(publisher.publish(&mut self.ledger, before, depth, progress)?),
            None => None,
        };
        self.check_site_is_reached().map(|()| published)
    }

    /// Publishes after `entry`, which changed the state `before`. A failure says that the change itself stands.
    pub(crate) fn publish_after(
        &mut self,
        entry: Option<u64>,
        before: Option<&State>,
        progress: &dyn Progress,
    ) -> Result<Option<Published>> {
        self.publish_since(before, Depth::Feeds, progress).map_err(|cause| {
            let message = format!(
                "{}, but publishing to the site failed, so clients do not see it yet: {cause}",
                standing(entry)
            );
            let hint = match cause.hint {
                Some(hint) if hint.contains("flotilla publish") => hint,
                Some(hint) => format!("{hint}; then run: flotilla publish"),
                None => "mend that, then run: flotilla publish".to_owned(),
            };
            Problem { causes: cause.causes, ..Problem::environment("publish_failed", message).hint(hint) }
        })
    }

    /// Fails if the ledger records a site that this config does not publish to.
    pub(crate) fn check_site_is_reached(&self) -> Result<()> {
        let Some(recorded) = self.state().site() else { return Ok(()) };
        let (here, otherwise) = match &self.publisher {
            Some(publisher) if publisher.is_known_as(recorded)? => return Ok(()),
            Some(publisher) => (publisher.address.as_str(), "if it has moved, run: flotilla apply"),
            None => ("none", "if there is to be none, run: flotilla apply --allow-removal"),
        };
        let message = format!("the product's site is {recorded}, and this config names {here}");
        let hint = format!("with site = {recorded:?} in the config, run: flotilla publish; or {otherwise}");
        Err(Problem::environment("site_unreached", message).hint(hint))
    }

    /// What `apply` must record for the ledger to have this config's site.
    pub(crate) fn site_to_apply(&self) -> Option<MoveSite> {
        let configured = self.publisher.as_ref().map(|publisher| publisher.address.clone());
        (configured.as_deref() != self.state().site()).then_some(MoveSite { to: configured })
    }

    /// The event that tells the ledger of its first site. Any entry may carry it, since it only makes
    /// later commands more careful.
    pub(crate) fn first_site(&self, events: &[Event]) -> Option<Event> {
        let is_set = self.state().site().is_some()
            || events.iter().any(|event| matches!(event, Event::SiteSet { .. }));
        let publisher = self.publisher.as_ref().filter(|_| !is_set)?;
        Some(Event::SiteSet { site: Some(publisher.address.clone()) })
    }

    /// Records the first site, where no other change has.
    pub(crate) fn note_site(&mut self, author: &Author) -> Result<()> {
        let is_unrecorded = self.state().site().is_none() && self.check_can_commit().is_ok();
        if let Some(publisher) = self.publisher.as_ref().filter(|_| is_unrecorded) {
            self.commit(Request::NoteSite(publisher.address.clone()), Terms::default(), author, &Silent)?;
        }
        Ok(())
    }

    /// Refuses a change whose files could not be published without replacing someone else's.
    pub(crate) fn check_site_has_room(&self, request: &Request, after: &State) -> Result<()> {
        let Some(publisher) = self.publisher.as_ref().filter(|_| !request.is_retreat()) else {
            return Ok(());
        };
        let strangers =
            if matches!(request, Request::Import(_)) { Strangers::TakeOver } else { Strangers::Refuse };
        match publisher.survey(self.ledger.store(), Some(self.state()), after, strangers) {
            Err(obstacle) if obstacle.code == IN_THE_WAY => Err(obstacle),
            // A site that cannot be read stops no change. Publishing looks again before it writes.
            Err(_) | Ok(()) => Ok(()),
        }
    }
}
