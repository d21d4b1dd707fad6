//! Making a release's tree from one that is installed, through deltas.

use std::fs;
use std::path::Path;

use flotilla_compat::ReleaseId;
use flotilla_delta::{Base, walk_delta};
use flotilla_workflows::{Chain, Deltas, Result};

use crate::disk;
use crate::fetch::{download, place_part};
use crate::folder::inventory::Inventory;
use crate::folder::part_name;
use crate::job::Job;
use crate::lock::Package;
use crate::net::download::bytes_at_hand;
use crate::progress::Step;
use crate::unpack::unpack_entries;

/// Returns how many bytes were saved, or `None` if the part must be made from the whole package.
/// No failure here is the release's, since an installed file may have been changed.
pub(crate) fn add_part(job: &Job, deltas: &Deltas, id: &ReleaseId, package: &Package) -> Option<u64> {
    let sets = job.folder.sets().ok()?;
    let installed = sets.iter().flat_map(|set| set.lock.packages());
    let is_base = |(old, package): &(ReleaseId, &Package)| {
        old.component == id.component && job.folder.has_inventory(&part_name(old, package))
    };
    let bases = Vec::from_iter(installed.filter(is_base));
    let have = Vec::from_iter(bases.iter().map(|(_, package)| package.sha256));
    let chain = deltas.cheapest(&id.component, &have, package.sha256)?;

    let cached = job.folder.cached(package.sha256);
    if cached.exists() || chain.bytes() >= package.size.saturating_sub(bytes_at_hand(&cached)) {
        return None;
    }
    let (old, old_package) = bases.iter().find(|(_, package)| package.sha256 == chain.start)?;
    let inventory = job.folder.inventory(&part_name(old, old_package))?;
    follow(job, &chain, &job.folder.part(old, old_package), inventory, id, package).ok()?;
    Some(package.size - chain.bytes())
}

fn follow(
    job: &Job,
    chain: &Chain,
    start: &Path,
    mut inventory: Inventory,
    id: &ReleaseId,
    package: &Package,
) -> Result<()> {
    let workspace = job.folder.workspace()?;
    let mut tree = start.to_owned();
    for (number, (release, file)) in chain.links.iter().enumerate() {
        let delta = download(job, release, file, Step::Download { release: id.clone() })?;
        job.progress.step(&Step::Unpack { release: id.clone() }, 0);
        let next = workspace.path().join(number.to_string());
        disk::create_folder(&next)?;
        let base = Base::new(&tree, inventory.files());
        unpack_entries(package, &next, |visit| walk_delta(&delta, &base, visit))?;
        if number > 0 {
            let _or_it_goes_with_the_workspace = fs::remove_dir_all(&tree);
        }
        inventory = Inventory::of(&next)?;
        tree = next;
    }
    place_part(job, &tree, &inventory, id, package)
}
