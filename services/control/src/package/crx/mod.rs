//! Extensions: a folder or zip is packed and signed; a ready-made CRX is verified.

mod json;
mod manifest;
pub(super) mod pack;
mod prompts;
mod rules;
mod source;

use std::io::{Read, Seek};

use flotilla_compat::{Os, Target, Version};
use flotilla_feeds::update_url;
use flotilla_signing::{Error, crx_header, verify_crx};
use flotilla_store::Blobs;
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{File, Problem, Result, Role};

use super::contents::Contents;
use super::form::{Archive, Look};
use super::format::Format;
use super::input::StageFile;
use super::spool::scratch_failed;
use super::{Inspection, Package, Spool, bad_package, open};
use manifest::Manifest;
use source::Source;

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
    let spool = if input.path.is_dir() { pack::folder(&input.path)? } else { input.spool(progress)? };
    let given_name = input.name.clone().or_else(|| input.path.file_name()?.to_str()?.parse().ok());
    let mut package = Package::new(spool, given_name.map_or_else(|| "extension".parse(), Ok)?);
    package.platforms = inspection.platforms(input)?;
    let is_signed = package.spool.head()?.starts_with(b"Cr24");
    if is_signed {
        check_signature(inspection, &package.spool)?;
    }
    check_archive(inspection, &mut package)?;

    let mut zip = Source::open(&package.spool)?;
    let mut manifest = Manifest::read(&mut zip)?;
    let mut verdict = rules::judge(&manifest.json, &mut zip, &package.systems())?;
    verdict.doubts.extend(remark_on_hidden_files(&zip));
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
        (false, true) => Some(sign(inspection, package.spool.read())?),
        (false, false) => {
            verdict.doubts.extend(found.map(|url| format!("the update_url {url} was replaced with {ours}")));
            Some(sign(inspection, &pack::with_manifest(&mut zip, &manifest.with("update_url", &ours))?)?)
        }
    };
    drop(zip);

    for rejection in verdict.rejections {
        package.fault(
            FaultCode::BadExtension,
            format!("Chromium would reject it: {}", rejection.cause),
            rejection.fix,
        );
    }
    verdict.doubts.into_iter().for_each(|doubt| package.doubt(doubt));
    package.name = format!("{}-{}.crx", inspection.component, manifest.version).parse()?;
    package.is_packed_here = crx.is_some();
    package.spool = crx.unwrap_or(package.spool);
    package.details.update_url = manifest.update_url().map(str::to_owned);
    package.details.prompts = prompts::of(&manifest.json);
    package.details.min_chromium = manifest.min_chromium;
    package.version = Some(manifest.version);
    Ok(package)
}

/// What is published is made from this, and is searched for secrets by itself.
fn check_archive(inspection: &Inspection, package: &mut Package) -> Result<()> {
    let look = Look::of(&package.spool.head()?);
    if ![Look::Archive(Format::Zip), Look::Unknown].contains(&look) {
        return Err(bad_package(format!("an extension is a folder, a zip or a CRX, and this is {look}"))
            .hint(look.remedy()));
    }
    let limit = open::most_unpacked(package.spool.size);
    let mut scan = inspection.secrets.scan(package);
    let contents = Contents::read(
        &package.spool,
        Archive::Zip,
        &package.systems(),
        limit,
        &mut scan,
        inspection.progress,
    )?;
    if let Some((os @ (Os::Macos | Os::Windows), problem)) = &contents.unfit {
        package.doubt(format!("Chromium may fail to unpack it on {}: {problem}", os.as_str()));
    }
    Ok(())
}

/// The code of a stored extension, signed anew under another version.
pub(crate) fn repack(
    inspection: &Inspection,
    blobs: &Blobs,
    file: &File,
    version: &Version,
) -> Result<Package> {
    let source = Spool::fill(super::hosted::open(blobs, file)?)?;
    if source.sha256 != file.sha256 {
        return Err(Problem::environment(
            "blob_damaged",
            format!("{} is not what was staged", file.elsewhere().unwrap_or(file.name.as_str())),
        )
        .hint("stage or upload the same file again"));
    }
    let mut zip = Source::open(&source)?;
    let manifest = Manifest::read(&mut zip)?.with("version", version.as_str());
    let crx = sign(inspection, &pack::with_manifest(&mut zip, &manifest)?)?;
    Ok(Package::new(crx, format!("{}-{version}.crx", inspection.component).parse()?))
}

/// Only a zip can bring them, since they are left out of a folder.
fn remark_on_hidden_files(source: &Source) -> Option<String> {
    let hidden = source
        .files()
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
    let key = inspection.keyring.signer(inspection.state, inspection.component)?;
    zip.rewind().map_err(scratch_failed)?;
    let header = crx_header(&key, &mut zip)?;
    zip.rewind().map_err(scratch_failed)?;
    Spool::fill(header.as_slice().chain(zip))
}
