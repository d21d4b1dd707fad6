//! Extensions: a folder or zip is packed and signed; a ready-made CRX is verified.

mod manifest;
pub(super) mod pack;
mod prompts;

use std::io::{Read, Seek};

use flotilla_compat::{Target, Version};
use flotilla_feeds::update_url;
use flotilla_signing::{Error, crx_header, verify_crx};
use flotilla_store::Blobs;
use flotilla_workflows::{File, Problem, Result, Role};

use super::archive::checked_zip;
use super::input::StageFile;
use super::spool::scratch_failed;
use super::{Inspection, Package, Spool, bad_package};
use crate::keys::keyring::Secret;
use manifest::Manifest;

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    if input.platform != Target::Any || input.role != Role::Update {
        return Err(Problem::input("bad_input", "an extension is one file for every platform")
            .hint("write --file PATH"));
    }
    let config = inspection.state.config();
    let progress = inspection.progress;
    let ours = config.default_channel().map(|channel| update_url(config, channel)).unwrap_or_default();
    if let Some(id) = inspection
        .state
        .given_extension_id(inspection.component)
        .filter(|id| *id != inspection.key.extension_id())
    {
        let problem = Problem::refused(
            "missing_key",
            format!("{} is extension {id}, and its key is not here yet", inspection.component),
        );
        return Err(problem.hint(format!("run: flotilla keys import {} FILE", inspection.component)));
    }
    let source = if input.path.is_dir() { pack::folder(&input.path)? } else { input.spool(progress)? };
    let mut magic = Vec::new();
    source.read().take(4).read_to_end(&mut magic).map_err(scratch_failed)?;
    let is_signed = magic == b"Cr24";
    if is_signed {
        check_signature(inspection, &source)?;
    }

    let mut zip = checked_zip(&source, progress)?;
    let mut manifest = Manifest::read(&mut zip)?;
    let mut remarks = Vec::from_iter(remark_on_hidden_files(&zip.files));
    let found = manifest.update_url().map(str::to_owned);
    let polls_us =
        found.as_deref().is_some_and(|url| url.split('?').next() == Some(&ours) && !url.contains('#'));
    let crx = match (is_signed, polls_us) {
        (true, true) => None,
        (true, false) => {
            let what = found.map_or("it has no update_url, so it would never update".to_owned(), |url| {
                format!("its update_url is {url}, so it would leave this service")
            });
            return Err(bad_package(what)
                .hint(format!("set update_url to {ours} before signing, or stage the folder or zip")));
        }
        (false, true) => Some(sign(inspection, source.read())?),
        (false, false) => {
            remarks.extend(found.map(|url| format!("the update_url {url} was replaced with {ours}")));
            Some(sign(inspection, &pack::with_manifest(&mut zip, &manifest.with("update_url", &ours))?)?)
        }
    };
    drop(zip);

    let name = format!("{}-{}.crx", inspection.component, manifest.version).parse()?;
    let mut package = Package::new(crx.unwrap_or(source), name);
    package.details.update_url = manifest.update_url().map(str::to_owned);
    package.details.prompts = prompts::of(&manifest.json);
    package.details.min_chromium = manifest.min_chromium;
    package.version = Some(manifest.version);
    package.remarks = remarks;
    Ok(package)
}

/// The code of a stored extension, signed anew under another version.
pub(crate) fn repack(
    inspection: &Inspection,
    blobs: &Blobs,
    file: &File,
    version: &Version,
) -> Result<Package> {
    let source = Spool::fill(blobs.open(file.sha256, None)?)?;
    if source.sha256 != file.sha256 {
        return Err(Problem::environment("blob_damaged", format!("the stored {} is damaged", file.name))
            .hint("stage the same file again"));
    }
    let mut zip = checked_zip(&source, inspection.progress)?;
    let manifest = Manifest::read(&mut zip)?.with("version", version.as_str());
    let crx = sign(inspection, &pack::with_manifest(&mut zip, &manifest)?)?;
    Ok(Package::new(crx, format!("{}-{version}.crx", inspection.component).parse()?))
}

/// Only a zip can bring them, since they are left out of a folder.
fn remark_on_hidden_files(files: &[String]) -> Option<String> {
    let hidden = files
        .iter()
        .filter(|path| path.split('/').any(|part| part.starts_with('.')) && !path.starts_with("__MACOSX/"));
    let hidden = flotilla_compat::listed_briefly(hidden);
    (!hidden.is_empty()).then(|| format!("the package will publish hidden files: {hidden}"))
}

fn check_signature(inspection: &Inspection, source: &Spool) -> Result<()> {
    let crx = verify_crx(source.read()).map_err(|cause| match cause {
        Error::BadSignature => {
            bad_package("its signature does not match its contents: it was changed after it was signed")
        }
        Error::Malformed(why) => bad_package(why),
        other => other.into(),
    })?;
    if crx.key != *inspection.key {
        let name = inspection.component;
        let theirs = crx.key.extension_id();
        let ours = inspection.key.extension_id();
        let message =
            format!("it is signed by another key, which makes it extension {theirs}, but {name} is {ours}");
        let hint = format!(
            "sign it with the right key; or before the first release, run: flotilla keys import {name} FILE"
        );
        return Err(Problem::input("wrong_key", message).hint(hint));
    }
    Ok(())
}

fn sign(inspection: &Inspection, mut zip: impl Read + Seek) -> Result<Spool> {
    let Secret::Crx(key) = inspection.keyring.signer(inspection.state, inspection.component)? else {
        return Err(Problem::refused("wrong_key", "an extension needs an RSA key"));
    };
    zip.rewind().map_err(scratch_failed)?;
    let header = crx_header(&key, &mut zip)?;
    zip.rewind().map_err(scratch_failed)?;
    Spool::fill(header.as_slice().chain(zip))
}
