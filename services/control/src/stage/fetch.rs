//! Bringing the files of an imported feed into the store.

use std::io::Read;

use flotilla_signing::{Counted, Progress, verify_crx};
use flotilla_workflows::plan::{Import, Imported};
use flotilla_workflows::{Custody, File, Problem, Result, is_usable_path};

use crate::control::Control;
use crate::package::checks::{Checks, Fetched};
use crate::package::{self, Inspection, MAX_FILE_BYTES, Package, Spool};

/// Opens a URL. This crate does no HTTP of its own.
type Download<'a> = &'a dyn Fn(&str) -> Result<Box<dyn Read>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Stop,
    /// Leave that file at its old address.
    Skip,
}

impl Control {
    /// Downloads, verifies and stores the files that an import would otherwise leave outside. No
    /// client sees them until it is committed. Returns why each skipped file was skipped.
    pub fn fetch(
        &self,
        import: &mut Import,
        download: Download,
        on_failure: OnFailure,
        progress: &dyn Progress,
    ) -> Result<Vec<Problem>> {
        let mut read = import.clone();
        let mut skipped = Vec::new();
        flotilla_feeds::read_import(self.state(), &mut read)?;
        for imported @ Imported { release, file } in &read.files {
            let Some(outside) = file
                .outside
                .as_ref()
                .filter(|outside| outside.custody == Custody::Unverified && outside.opt_in.is_none())
            else {
                continue;
            };
            let mut held = self.state().releases(&release.component).flat_map(|known| &known.files);
            let is_held = |known: &File| {
                known.elsewhere().is_none()
                    && known.platform == file.platform
                    && known.signature == file.signature
                    && known
                        .outside
                        .as_ref()
                        .is_some_and(|own| own.url == outside.url && own.item == outside.item)
            };
            if held.any(is_held) {
                continue;
            }
            let earlier = import.fetched.get(&outside.url);
            match fetch_one(self, imported, &outside.url, earlier, download, progress)
                .map_err(|problem| problem.about(format!("{release} ({})", outside.url)))
            {
                Ok(fetched) => drop(import.fetched.insert(outside.url.clone(), fetched)),
                Err(problem) if on_failure == OnFailure::Skip && earlier.is_none() => skipped.push(problem),
                Err(problem) => return Err(problem),
            }
        }
        Ok(skipped)
    }
}

fn fetch_one(
    control: &Control,
    Imported { release, file }: &Imported,
    url: &str,
    earlier: Option<&File>,
    download: Download,
    progress: &dyn Progress,
) -> Result<File> {
    progress.begin(&format!("fetching {}", file.name), file.size);
    let stream = earlier.map_or_else(
        || download(url),
        |earlier| Ok(control.blobs.open(earlier.sha256, None)? as Box<dyn Read>),
    )?;
    // Feeds state wrong lengths, which clients ignore, but not wrong by this much.
    let limit = file
        .known_size()
        .map_or(MAX_FILE_BYTES, |size| size.saturating_mul(4).saturating_add(1 << 30).min(MAX_FILE_BYTES));
    let mut package = Package::new(Spool::fill(Counted(stream.take(limit), progress))?, file.name.clone());
    let state = control.state();
    let name = &release.component;
    let wrong = |why: &str| {
        Problem::refused("bad_signature", why).hint("to leave such files where they are, add --partial")
    };
    if package.spool.size == limit || package.spool.size == 0 {
        return Err(wrong("it is empty, or far longer than its feed says"));
    }

    if let Some((signature, key)) = file.signature.zip(state.keys(name).next())
        && key.verify_stream(package.spool.read(), &signature).is_err()
    {
        let problem = wrong(&format!("its signature does not verify under the key of {name}"));
        return Err(problem.hint(format!("first run: flotilla keys import {name} FILE; or to leave such files where they are, add --partial")));
    }
    if file.known_sha256().is_some_and(|digest| digest != package.spool.sha256) {
        return Err(wrong("it does not have the SHA-256 that its feed gives"));
    }
    let mut is_verified = file.signature.is_some() || file.known_sha256().is_some();
    match Checks::of(state.config().component(name)?.kind).fetched {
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
    package.store(&control.blobs, earlier.is_none(), progress)?;

    let mut fetched = file.clone();
    fetched.sha256 = package.spool.sha256;
    fetched.size = package.spool.size;
    fetched.path = own_path(control, url);
    fetched.details = package.details;
    let custody = if is_verified { Custody::Verified } else { Custody::Fetched };
    fetched.outside.iter_mut().for_each(|outside| outside.custody = custody);
    Ok(fetched)
}

/// A file that was on our own host keeps its path.
fn own_path(control: &Control, url: &str) -> Option<String> {
    let base = control.state().config().base_url.to_string();
    let path = url
        .split_once("://")?
        .1
        .strip_prefix(base.split_once("://")?.1)
        .filter(|path| !path.contains(['?', '#']))?;
    Some(percent_encoding::percent_decode_str(path).decode_utf8().ok()?.into_owned())
        .filter(|path| is_usable_path(path))
}
