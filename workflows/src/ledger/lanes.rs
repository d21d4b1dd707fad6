//! Tying a lane's word on OS signing to the very files that ship.

use flotilla_compat::{Os, Platform, Target};

use super::state::State;
use crate::config::{Lane, OsSigning};
use crate::release::{File, Release, Role};
use crate::team::{Candidate, LaneResult};

/// The platforms that a lane's name stands for, like `macos` or `windows-x64`.
fn named_platforms(lane: &str) -> Vec<Platform> {
    if let Ok(target) = lane.parse::<Target>() {
        return target.platforms().collect();
    }
    let os_of = |word: &str| format!("{word}-x64").parse::<Platform>().ok().map(Platform::os);
    let systems = Vec::from_iter(lane.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(os_of));
    Platform::ALL.iter().copied().filter(|platform| systems.contains(&platform.os())).collect()
}

/// The platforms whose files must be signed as a lane needs. Where its name does not tell, those
/// are the ones that can be signed so, and that no lane is named after.
fn signed_platforms(lane: &str, needed: OsSigning, all_lanes: &[&str]) -> Vec<Platform> {
    let named = named_platforms(lane);
    if !named.is_empty() {
        return named;
    }
    let claimed = Vec::from_iter(all_lanes.iter().flat_map(|other| named_platforms(other)));
    let is_meant = |platform: &Platform| match platform.os() {
        Os::Macos => needed == OsSigning::Notarized || !claimed.contains(platform),
        Os::Windows => needed == OsSigning::Signed && !claimed.contains(platform),
        Os::Linux => false,
    };
    Platform::ALL.iter().copied().filter(is_meant).collect()
}

impl State {
    /// The files of a release that a lane answers for, and whose digests no lane has attested with
    /// the signing that it needs. The word of an earlier gate's lane counts too.
    pub(crate) fn files_short_of<'a>(
        &self,
        candidate: &Candidate,
        (lane, needed): (&str, OsSigning),
        all_lanes: &[&str],
        release: &'a Release,
    ) -> Vec<&'a File> {
        let Some(component) = self.config().components.get(&release.id.component) else { return Vec::new() };
        if needed == OsSigning::Unsigned || !component.kind.is_signed_by_os() {
            return Vec::new();
        }
        let platforms = signed_platforms(lane, needed, all_lanes);
        let is_the_lanes = |file: &&File| {
            let served = Vec::from_iter(component.platforms.iter().filter(|one| file.platform.serves(**one)));
            // What runs on several systems is signed by none of them.
            let is_native = served.windows(2).all(|pair| pair[0].os() == pair[1].os());
            matches!(file.role, Role::Update | Role::Download)
                && is_native
                && served.iter().any(|one| platforms.contains(one))
        };
        let earlier = self.candidates().filter(|other| other.gated(&release.id).is_some());
        let evidence =
            earlier.chain([candidate]).flat_map(|one| one.attestations.values()).map(|one| &one.evidence);
        let enough = evidence.filter(|one| one.result == LaneResult::Success && one.os_signing >= needed);
        let signed = Vec::from_iter(enough.flat_map(|one| &one.files).map(|built| built.sha256));
        release.files.iter().filter(is_the_lanes).filter(|file| !signed.contains(&file.sha256)).collect()
    }

    /// Of the lanes that a policy demands for a release, those that no candidate with this file has had.
    pub(crate) fn lanes_lacking<'a>(
        &self,
        demanded: &'a [Lane],
        release: &Release,
        payload: &File,
    ) -> Vec<&'a Lane> {
        let names = Vec::from_iter(demanded.iter().map(|lane| lane.name.as_str()));
        let has = |candidate: &Candidate, lane: &Lane| {
            let gated = candidate.gated(&release.id).unwrap_or_default();
            let short = self.files_short_of(candidate, (lane.name.as_str(), lane.signing), &names, release);
            gated.contains(&payload.reference())
                && candidate.attestations.iter().any(|(name, attestation)| {
                    name.as_str() == lane.name.as_str() && attestation.evidence.os_signing >= lane.signing
                })
                && short.iter().all(|file| !gated.contains(&file.reference()))
        };
        demanded.iter().filter(|lane| !self.candidates().any(|candidate| has(candidate, lane))).collect()
    }
}
