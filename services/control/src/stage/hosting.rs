//! Staging a file that its publisher will host.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use flotilla_compat::ReleaseId;
use flotilla_signing::copy_hashed;
use flotilla_workflows::plan::hosted_url;
use flotilla_workflows::{FileName, Problem, Result};

use super::Staging;
use crate::package::Package;
use crate::package::input::StageFile;

/// Where the files go that are to be uploaded.
#[derive(Debug, Clone, Default)]
pub enum Out {
    /// Staging runs on another machine.
    #[default]
    Nowhere,
    /// Only those that staging has packed, to the working folder.
    Here,
    Folder(PathBuf),
}

fn name_in(url: &str) -> Option<FileName> {
    let last = url.split('?').next()?.rsplit('/').next()?;
    percent_encoding::percent_decode_str(last).decode_utf8().ok()?.parse().ok()
}

/// The address of the file, if it has one. `{name}` and `{version}` are filled in.
pub(super) fn address(
    input: &StageFile,
    name: &FileName,
    release: &ReleaseId,
    out: &Out,
    remarks: &mut Vec<String>,
) -> Result<Option<String>> {
    let Some(typed) = &input.url else { return Ok(None) };
    // An enterprise's GitHub has only the same paths, as do other forges. A file that we name suits them all.
    let is_on_github = typed.to_ascii_lowercase().starts_with("https://github.com/")
        || (typed.contains("/releases/download/") && matches!(out, Out::Folder(_)));
    // GitHub renames an asset as it takes it.
    let is_renamed = |c: char| is_on_github && !c.is_ascii_alphanumeric() && !"._+@-".contains(c);
    let hosted_name = flotilla_feeds::encoded(&name.as_str().replace(is_renamed, "."));
    let filled = typed.replace("{version}", release.version.as_str()).replace("{name}", &hosted_name);
    let url = hosted_url(&filled, release).map_err(|problem| problem.about(name))?;
    if !name_in(&url).is_some_and(|theirs| theirs.extension().eq_ignore_ascii_case(name.extension())) {
        remarks
            .push(format!("{url} does not end as {name} does, and updaters go by the ending of an address"));
    }
    Ok(Some(url))
}

/// Writes a file out for uploading, if that was asked for, or if staging has made it and so nobody else has it.
pub(super) fn hand_over(staging: &Staging, package: &Package, url: &str) -> Result<Option<String>> {
    let folder = match &staging.out {
        Out::Folder(folder) => folder.as_path(),
        Out::Here | Out::Nowhere if !package.is_packed_here => return Ok(None),
        Out::Here => Path::new("."),
        Out::Nowhere => {
            let message =
                format!("{} is packed by the server, so you would not have the file to upload", package.name);
            return Err(Problem::input("bad_input", message)
                .hint("give a CRX that is signed already, or stage without --server"));
        }
    };
    let path = folder.join(name_in(url).as_ref().unwrap_or(&package.name).as_str());
    let present = fs::File::open(&path).and_then(|file| copy_hashed(file, |_| Ok(()))).ok();
    if present.is_some_and(|(digest, _)| digest != package.spool.sha256) {
        let message = format!("{} would replace another file, {}", package.name, path.display());
        return Err(Problem::input("bad_input", message).hint("name another folder with --out"));
    }
    if !staging.dry_run {
        let write = || -> io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            io::copy(&mut package.spool.read(), &mut file)?;
            // A temporary file is private, and this one is for a web server.
            #[cfg(unix)]
            file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(Problem::io(format!("write {}", path.display())))?;
    }
    Ok(Some(format!("before you promote it, upload {} to {url}", path.display())))
}
