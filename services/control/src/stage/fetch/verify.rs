//! Checking an imported file against all that its feed says of it.

use flotilla_compat::Name;
use flotilla_signing::{Progress, sha1_hex, sha512_base64, verify_crx};
use flotilla_workflows::{Custody, File, Problem, Result};

use crate::control::Control;
use crate::package::checks::{Checks, Fetched};
use crate::package::{self, Inspection, Package, Spool};

pub(super) fn wrong(why: &str) -> Problem {
    Problem::refused("bad_signature", why).hint("to leave such files where they are, add --partial")
}

pub(super) fn verified(
    control: &Control,
    name: &Name,
    file: &File,
    spool: Spool,
    progress: &dyn Progress,
) -> Result<(Package, Custody)> {
    let is_signed = check_signatures(control, name, file, &spool)?;
    let mut is_verified = check_digests(file, &spool)? || is_signed;
    let mut package = Package::new(spool, file.name.clone());
    match Checks::of(control.state().config().component(name)?.kind).fetched {
        Fetched::Nothing => {}
        Fetched::ExtensionId => {
            let listed = file.outside.as_ref().and_then(|outside| outside.extension_id);
            if !verify_crx(package.spool.read()).is_ok_and(|crx| Some(crx.key.extension_id()) == listed) {
                return Err(wrong("it is not a sound CRX with that id"));
            }
            is_verified = true;
        }
        Fetched::Program => {
            package = package::inspect_imported_cli(&Inspection::new(control, name, progress)?, package)?
        }
    }
    Ok((package, if is_verified { Custody::Verified } else { Custody::Fetched }))
}

/// Returns whether there was any.
fn check_signatures(control: &Control, name: &Name, file: &File, spool: &Spool) -> Result<bool> {
    let Some(key) = control.state().keys(name).next() else { return Ok(false) };
    let plain = file.signature.map(|signature| key.verify_stream(spool.read(), &signature).is_ok());
    let for_tauri = file
        .details
        .minisign
        .iter()
        .flatten()
        .map(|signature| key.verify_for_tauri(spool.read(), signature).is_ok());
    let results = Vec::from_iter(plain.into_iter().chain(for_tauri));
    if results.contains(&false) {
        let hint = format!(
            "first run: flotilla keys import {name} FILE; or to leave such files where they are, add --partial"
        );
        return Err(wrong(&format!("its signature does not verify under the key of {name}")).hint(hint));
    }
    Ok(!results.is_empty())
}

/// Returns whether there was any.
fn check_digests(file: &File, spool: &Spool) -> Result<bool> {
    let sha1 = file.details.velopack.as_ref().map(|package| &package.sha1).filter(|sha1| !sha1.is_empty());
    let results = [
        ("SHA-256", file.known_sha256().map(|digest| digest == spool.sha256)),
        (
            "SHA-512",
            file.details
                .sha512
                .as_ref()
                .map(|digest| sha512_base64(spool.read()).is_ok_and(|own| own == *digest)),
        ),
        ("SHA-1", sha1.map(|digest| sha1_hex(spool.read()).is_ok_and(|own| own == *digest))),
    ];
    match results.iter().find(|(_, result)| *result == Some(false)) {
        Some((digest, _)) => Err(wrong(&format!("it does not have the {digest} that its feed gives"))),
        None => Ok(results.iter().any(|(_, result)| result.is_some())),
    }
}
