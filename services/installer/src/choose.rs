//! Which set comes next. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Platform, ReleaseId, Source, Version};
use flotilla_workflows::{
    Catalogue, Cohort, File, HowStopped, InstallKey, Offering, Problem, Result, resolve,
};

use crate::folder::memory::Memory;
use crate::lock::{FORMAT, Lock, Locked, Package};

fn offering<'a>(catalogue: &'a Catalogue, id: &ReleaseId, platform: Platform) -> Option<&'a Offering> {
    catalogue.track(&id.component, platform)?.offering(&id.version)
}

/// The files that the channel promoted with a release, the update payload first.
fn promoted<'a>(catalogue: &'a Catalogue, id: &ReleaseId, platform: Platform) -> Vec<&'a File> {
    let release = catalogue.release(&id.component, &id.version);
    match release.zip(offering(catalogue, id, platform)) {
        Some((release, offering)) => release.files_in(offering).collect(),
        None => Vec::new(),
    }
}

/// The set to switch to from `present`. It is the final one, unless a stepping stone comes first.
pub(crate) fn next(catalogue: &Catalogue, memory: &Memory, present: Option<&Lock>) -> Result<Lock> {
    let known = || catalogue.components.keys().map(Name::as_str);
    let is_installed = |name: &Name| present.is_some_and(|set| set.components.contains_key(name));
    if let Some(name) =
        memory.components.iter().find(|name| !catalogue.components.contains_key(*name) && !is_installed(name))
    {
        return Err(Problem::unknown("unknown_component", "component", name.as_str(), known()));
    }
    let mut set = Lock {
        format: FORMAT,
        product: catalogue.product.clone(),
        channel: memory.channel.clone(),
        platform: memory.platform,
        components: present.map(|set| set.components.clone()).unwrap_or_default(),
    };
    advance(catalogue, memory, &mut set)?;
    if drop_orphans(catalogue, &mut set) {
        advance(catalogue, memory, &mut set)?;
    }
    keep_wanted(catalogue, &memory.components, &mut set);
    if set.components.is_empty() {
        let problem = Problem::refused(
            "nothing_offered",
            format!("{} offers nothing to install on {}", set.channel, set.platform),
        );
        return Err(if memory.bad.is_empty() {
            problem
        } else {
            problem.hint("to try what failed here or was rolled back, add --retry")
        });
    }
    Ok(set)
}

/// Whether a set that was downloaded may still be switched to. A newer release is no reason not to.
pub(crate) fn is_still_offered(
    catalogue: &Catalogue,
    memory: &Memory,
    present: &Lock,
    waiting: &Lock,
) -> bool {
    let mut as_it_was = catalogue.clone();
    for (name, listing) in &catalogue.components {
        let listed = listing.track(memory.platform).into_iter().flat_map(|track| track.offerings());
        let mut newer = Vec::from_iter(listed.map(|offering| ReleaseId::new(name, &offering.version)));
        newer.retain(|id| waiting.is_below(id) && present.is_below(id));
        newer.iter().for_each(|id| as_it_was.shun(id, memory.platform));
    }
    next(&as_it_was, memory, Some(present)).is_ok_and(|next| next.components == waiting.components)
}

/// Takes the resolver's steps, up to the first that would move a component a second time.
fn advance(catalogue: &Catalogue, memory: &Memory, set: &mut Lock) -> Result<()> {
    let have: BTreeMap<Name, Version> = set.packages().map(|(id, _)| (id.component, id.version)).collect();
    let cohort = InstallKey::of(&memory.id).map_or(Cohort::Unknown, Cohort::Key);
    let mut moved = BTreeSet::new();
    for step in resolve(catalogue, set.platform, &have, cohort)?.steps {
        if !step.iter().all(|one| moved.insert(one.part.name)) {
            break;
        }
        for one in step {
            let payload = promoted(catalogue, &one.part.id(), set.platform).first().copied();
            let package = payload.filter(|_| one.source != Source::Bundled).map(Package::of);
            set.components
                .insert(one.part.name.clone(), Locked { version: one.part.version.clone(), package });
        }
    }
    Ok(())
}

/// Forgets each release that came inside another which has since gone. Returns whether there was one.
fn drop_orphans(catalogue: &Catalogue, set: &mut Lock) -> bool {
    let carriers =
        Vec::from_iter(set.packages().map(|(id, _)| catalogue.release(&id.component, &id.version)));
    let count = set.components.len();
    set.components.retain(|name, one| {
        let carries = |carrier: &Option<&flotilla_workflows::Release>| {
            carrier.is_none_or(|carrier| carrier.contract.bundles.get(name) == Some(&one.version))
        };
        one.package.is_some() || carriers.iter().any(carries)
    });
    set.components.len() < count
}

/// Keeps the wanted components, all that they require, and whatever carries one of those.
fn keep_wanted(catalogue: &Catalogue, wanted: &BTreeSet<Name>, set: &mut Lock) {
    if wanted.is_empty() {
        return;
    }
    let parts = Vec::from_iter(
        set.components.iter().filter_map(|(name, one)| Some(catalogue.release(name, &one.version)?.part())),
    );
    let mut kept = wanted.clone();
    for holder in parts.iter().cycle().take(parts.len() * parts.len()) {
        if kept.contains(holder.name) {
            let is_inside = set.components.get(holder.name).is_some_and(|one| one.package.is_none());
            let needed = parts.iter().filter(|other| {
                holder.contract.requires.iter().any(|required| other.satisfies(required))
                    || (is_inside && other.contract.bundles.get(holder.name) == Some(holder.version))
            });
            kept.extend(needed.map(|other| other.name.clone()));
        }
    }
    set.components.retain(|name, _| kept.contains(name));
}

/// Refuses a lock file that contradicts the signed catalogue, or that would bring back a release
/// which the channel has stopped. Returns what its user should know.
pub(crate) fn check_lock(
    catalogue: &Catalogue,
    unlisted_stops: &BTreeMap<ReleaseId, HowStopped>,
    memory: &Memory,
    present: Option<&Lock>,
    lock: &Lock,
) -> Result<Vec<String>> {
    let platform = memory.platform;
    if lock.product != catalogue.product || lock.platform != platform {
        let message = format!(
            "the lock file is for {} on {}, not {} on {platform}",
            lock.product, lock.platform, catalogue.product
        );
        return Err(Problem::input("bad_lock", message));
    }
    if lock.packages().next().is_none() {
        return Err(Problem::input("bad_lock", "the lock file names nothing to install"));
    }

    let channel = &catalogue.channel;
    let arriving = lock.beyond(present);
    let mut notes = Vec::new();
    let mut stopped = Vec::new();
    for (id, package) in lock.packages() {
        let offering = offering(catalogue, &id, platform);
        let is_signed =
            promoted(catalogue, &id, platform).first().is_some_and(|file| Package::of(file) == *package);
        match offering.and_then(HowStopped::of).or(unlisted_stops.get(&id).copied()) {
            Some(how) if arriving.contains(&id) => stopped.push(format!("{id} has been {how} on {channel}")),
            // A stop leaves a release where it is already installed.
            Some(how) => notes.push(format!("{id} has been {how} on {channel}")),
            // The catalogue forgets old releases, and installing those again is what a lock file is for.
            None if offering.is_none() => {
                notes.push(format!("{channel} does not list {id}, so only the lock file vouches for it"));
            }
            None if is_signed => {}
            None => {
                let message = format!("the lock file and the signed catalogue disagree about {id}");
                return Err(Problem::refused("lock_mismatch", message));
            }
        }
    }
    if !stopped.is_empty() {
        let message = format!("{}, so a lock file cannot install it", stopped.join(", and "));
        return Err(Problem::refused("stopped", message).hint(way_around_a_stop(catalogue, memory, present)));
    }
    Ok(notes)
}

/// Advises going without the lock file only if that would find a set.
fn way_around_a_stop(catalogue: &Catalogue, memory: &Memory, present: Option<&Lock>) -> String {
    let channel = &catalogue.channel;
    let mut usable = catalogue.clone();
    for id in &memory.bad {
        usable.shun(id, memory.platform);
    }
    if next(&usable, memory, present).is_err() {
        return format!(
            "{channel} offers nothing in its place; ask the publisher to resume it, or to release a fix"
        );
    }
    format!(
        "to take what {channel} offers now, leave out --lock, and give install --channel {channel} --platform {}; \
         then make a new lock file with: flotilla-install lock",
        memory.platform
    )
}
