//! Signing a release's files with each key that its clients may trust.

use flotilla_compat::{Name, ReleaseId, Target};
use flotilla_signing::{Checked, Counted, Progress, Rereadable, Signature, Signer, Silent};
use flotilla_workflows::{File, Result, Status};

use crate::control::Control;
use crate::keys::key::Key;
use crate::package::{Package, Spool, hosted, sign_for_tauri};

fn signature(key: &Key, spool: &Spool, progress: &dyn Progress) -> Result<Signature> {
    let open = || Ok(Box::new(Counted(spool.read(), progress)) as Box<dyn std::io::Read>);
    Ok(key.sign_file(&Rereadable { open: &open, size: spool.size, sha256: spool.sha256 })?)
}

/// It reads the spool twice for each key.
pub(super) fn sign(
    file: &mut File,
    spool: &Spool,
    keys: &[Option<Key>],
    progress: &dyn Progress,
) -> Result<()> {
    let sign = |key: &Key| signature(key, spool, progress);
    let signatures: Vec<_> =
        keys.iter().map(|key| key.as_ref().map(sign).transpose()).collect::<Result<_, _>>()?;
    let mut signatures = signatures.into_iter();
    file.signature = signatures.next().flatten();
    file.later_signatures = signatures.collect();
    Ok(())
}

/// Gives a stored file the signatures of a key that replaces the component's only one.
pub(crate) fn sign_again(control: &Control, release: &ReleaseId, file: &mut File, key: &Key) -> Result<()> {
    let spool = Spool::fill(Checked::new(hosted::open(&control.blobs, file)?, file.sha256))?;
    file.signature = Some(signature(key, &spool, &Silent)?);
    if !file.details.minisign.is_empty() {
        let package = Package::new(spool, file.name.clone());
        file.details.minisign = vec![Some(sign_for_tauri(&package, &release.version, key, &Silent)?)];
    }
    Ok(())
}

/// Each Ed25519 key that the component has had. An earlier one may be gone once its clients are
/// offered a bridge: a release signed both by it and by a later key.
pub(super) fn signers(control: &Control, component: &Name, target: Target) -> Result<Vec<Option<Key>>> {
    let state = control.state();
    let declared = control.state().config().component(component)?;
    let place = control.keyring.of_component(component, declared.kind);
    let keys = Vec::from_iter(state.keys(component).filter(|key| key.is_ed25519()).cloned());
    let has_bridge = |key: usize| {
        let is_bridge = |offering: &flotilla_workflows::Offering| {
            let file = state
                .find(&ReleaseId::new(component, &offering.version))
                .and_then(|release| release.payload_in(offering));
            offering.status() == Status::Live
                && !offering.is_partial()
                && file.is_some_and(|file| {
                    file.signature_by(key).is_some() && file.signatures().count() > key + 1
                })
        };
        let platforms = || declared.platforms.iter().filter(|platform| target.serves(**platform));
        let channels = state.main_channels();
        let mut tracks = channels.iter().flat_map(|channel| {
            platforms().filter_map(move |platform| state.track(channel, component, *platform))
        });
        key + 1 < keys.len() && tracks.all(|track| track.offerings().iter().any(is_bridge))
    };
    let is_spared = |index: usize| {
        index + 1 < keys.len() && (state.is_lost(&keys[index]) || !declared.kind.has_key_built_in())
    };
    let signer = |index: usize| match is_spared(index) || has_bridge(index) {
        true => place.find(&keys[index]),
        false if index + 1 == keys.len() => {
            place.require(&keys[index..], &format!("the private key of {component}")).map(Some)
        }
        false => place
            .require(
                &keys[index..=index],
                &format!("key {} of {component}, whose clients have no bridge release yet,", index + 1),
            )
            .map(Some),
    };
    (0..keys.len()).map(signer).collect()
}
