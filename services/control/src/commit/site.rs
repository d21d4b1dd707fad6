//! The product's static site, as commands meet it: checked before a commit, and published after it.

use flotilla_signing::{Progress, Silent};
use flotilla_workflows::plan::Request;
use flotilla_workflows::{Author, Code, Event, Problem, Result, State};

use super::Terms;
use super::stale::check_before_publishing;
use crate::control::Control;
use crate::publish::{Depth, Published, Publisher, Strangers};

/// How a message about a later failure begins.
pub(super) fn standing(entry: Option<u64>) -> String {
    match entry {
        Some(entry) => format!("the change is committed as entry {entry}"),
        None => "the ledger needed no change".to_owned(),
    }
}

/// Brings the site up to date. `None` if the product has no site.
pub fn publish_site(
    control: &mut Control,
    depth: Depth,
    progress: &dyn Progress,
) -> Result<Option<Published>> {
    if depth == Depth::Feeds {
        check_folder_is_there(control)?;
    }
    publish_since(control, None, depth, progress)
}

fn publish_since(
    control: &mut Control,
    before: Option<&State>,
    depth: Depth,
    progress: &dyn Progress,
) -> Result<Option<Published>> {
    let doubt = if depth == Depth::Overwrite { None } else { check_before_publishing(control)? };
    let mut published = match &control.publisher {
        Some(publisher) => Some(publisher.publish(&mut control.ledger, before, depth, progress)?),
        None => None,
    };
    published.iter_mut().for_each(|published| published.notes.extend(doubt.clone()));
    check_site_is_reached(control).map(|()| published)
}

/// Publishes the first entry. The live site is not asked, since it need not be there yet.
pub(crate) fn publish_first(control: &mut Control) -> Result<Option<Published>> {
    let publish = |publisher: &Publisher| publisher.publish(&mut control.ledger, None, Depth::Feeds, &Silent);
    control.publisher.as_ref().map(publish).transpose().map_err(|cause| publishing_failed(Some(1), cause))
}

/// Publishes after `entry`, which changed the state `before`. A failure says that the change itself stands.
pub(crate) fn publish_after(
    control: &mut Control,
    entry: Option<u64>,
    before: Option<&State>,
    progress: &dyn Progress,
) -> Result<Option<Published>> {
    // Whoever repeats the command has read this failure, and finishes the job.
    let has_had_this_site = before.is_some_and(|before| before.site() == control.state().site());
    let checked = if has_had_this_site { check_folder_is_there(control) } else { Ok(()) };
    checked
        .and_then(|()| publish_since(control, before, Depth::Feeds, progress))
        .map_err(|cause| publishing_failed(entry, cause))
}

fn publishing_failed(entry: Option<u64>, cause: Problem) -> Problem {
    let message = format!(
        "{}, but publishing to the site failed, so clients do not see it yet: {cause}",
        standing(entry)
    );
    // The hints of these already say how to finish.
    let is_whole = [Code::InTheWay, Code::SiteDamaged, Code::SiteUnreached, Code::StaleStore]
        .iter()
        .any(|code| cause.is(*code));
    let hint = match cause.hint {
        Some(hint) if is_whole => hint,
        Some(hint) => format!("{hint}; then run: flotilla publish"),
        None => "mend that, then run: flotilla publish".to_owned(),
    };
    Problem {
        causes: cause.causes,
        advice: cause.advice,
        ..Problem::environment("publish_failed", message).hint(hint)
    }
}

/// Fails if the recorded site is a folder that holds nothing of the product's. Its disk may not be
/// mounted, or this may be another checkout, and then no client would see what is written there.
/// With a store in git, each new clone builds the site afresh.
pub(crate) fn check_folder_is_there(control: &Control) -> Result<()> {
    let state = control.state();
    let was_published = state.site().is_some() && state.seq() > 1 && !control.settings.store_is_in_git;
    let Some(publisher) =
        control.publisher.as_ref().filter(|publisher| was_published && !publisher.site.is_remote())
    else {
        return Ok(());
    };
    if state.site() != Some(&publisher.address) || !publisher.is_blank()? {
        return Ok(());
    }
    let message = format!("the site lags behind the ledger, and {} holds nothing of it", publisher.site);
    Err(Problem::environment(Code::SiteUnreached, message).hint(
        "bring back the folder that clients are served from, or if this is the one, fill it; either way, run: flotilla publish",
    ))
}

/// Fails if the ledger records a site that this config does not publish to.
pub(crate) fn check_site_is_reached(control: &Control) -> Result<()> {
    let Some(recorded) = control.state().site() else { return Ok(()) };
    let (here, otherwise) = match &control.publisher {
        Some(publisher) if publisher.is_known_as(recorded)? => return Ok(()),
        Some(publisher) => (publisher.address.as_str(), "if it has moved, run: flotilla apply"),
        None => ("none", "if there is to be none, run: flotilla apply --allow-removal"),
    };
    let message = format!("the product publishes to the site {recorded}, and this config names {here}");
    let hint = format!(
        "with site = {recorded:?} in the config, which an admin plane reads only when it starts, run: flotilla publish; or {otherwise}"
    );
    Err(Problem::environment(Code::SiteUnreached, message).hint(hint))
}

/// The event that tells the ledger of its first site. Any entry that is published may carry it, since
/// it only makes later commands more careful.
pub(crate) fn first_site(control: &Control, events: &[Event]) -> Option<Event> {
    let is_set =
        control.state().site().is_some() || events.iter().any(|event| matches!(event, Event::SiteSet { .. }));
    let publisher = control.publisher.as_ref().filter(|_| !is_set)?;
    Some(Event::SiteSet { site: Some(publisher.address.clone()) })
}

/// Records the first site, where no other change has.
pub(crate) fn note_site(control: &mut Control, author: &Author) -> Result<()> {
    let is_unrecorded = control.state().site().is_none() && control.check_can_commit().is_ok();
    if let Some(publisher) = control.publisher.as_ref().filter(|_| is_unrecorded) {
        control.commit(Request::NoteSite(publisher.address.clone()), Terms::default(), author, &Silent)?;
    }
    Ok(())
}

/// Refuses a change whose files could not be published without replacing someone else's.
pub(crate) fn check_site_has_room(control: &Control, request: &Request, after: &State) -> Result<()> {
    let Some(publisher) = control.publisher.as_ref().filter(|_| !request.is_retreat()) else {
        return Ok(());
    };
    let strangers = if matches!(request, Request::Import(_) | Request::ImportAll(_)) {
        Strangers::TakeOver
    } else {
        Strangers::Refuse
    };
    let survey = || publisher.survey(control.ledger.store(), Some(control.state()), after, strangers);
    // A publisher at work may have written a file since the record was read. It claimed the file first.
    match survey().or_else(|_| survey()) {
        Err(obstacle) if obstacle.is(Code::InTheWay) => Err(obstacle),
        // A site that cannot be read stops no change. Publishing looks again before it writes.
        Err(_) | Ok(()) => Ok(()),
    }
}
