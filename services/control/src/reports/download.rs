//! Handing a staged file to someone on the team.

use flotilla_compat::{Platform, ReleaseId, listed};
use flotilla_store::Stream;
use flotilla_workflows::{File, FileName, Problem, Release, Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::Control;
use crate::package::hosted;

/// Its reply is the file itself, so it is no operation.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetFile {
    pub release: ReleaseId,
    /// It may be left out where one file serves every platform.
    pub platform: Option<Platform>,
    /// By default, the file that an updater would download.
    pub name: Option<FileName>,
}

impl GetFile {
    /// The one file of the release that is meant.
    pub fn pick<'a>(&self, release: &'a Release) -> Result<&'a File> {
        let id = &release.id;
        if release.taken_down.is_some() {
            return Err(Problem::refused(
                "taken_down",
                format!("{id} was taken down, so nobody is handed its files"),
            ));
        }
        if release.expired {
            return Err(Problem::refused("expired", format!("the files of {id} were removed by gc")));
        }
        let is_meant = |file: &&File| match &self.name {
            Some(name) => file.name == *name,
            None => file.role == Role::Update,
        };
        let mut files = Vec::from_iter(release.files.iter().filter(is_meant));
        if let Some(platform) = self.platform {
            // The most specific one is what that platform is sent.
            files = Vec::from_iter(
                files
                    .into_iter()
                    .filter(|file| file.platform.serves(platform))
                    .min_by_key(|file| file.platform),
            );
        }
        let has = || listed(release.files.iter().map(|file| format!("{} ({})", file.name, file.platform)));
        match files[..] {
            [] => Err(Problem::input("unknown_file", format!("{id} has no such file"))
                .hint(format!("it has {}", has()))),
            [file] if file.is_unread() => {
                let url = file.elsewhere().unwrap_or_default();
                Err(Problem::refused(
                    "not_stored",
                    format!("{id} was imported, and its file is only at {url}"),
                ))
            }
            [file] => Ok(file),
            _ => Err(Problem::input("bad_input", format!("{id} has a file for each of several platforms"))
                .hint(format!("add --platform; it has {}", has()))),
        }
    }

    /// Whoever reads the bytes checks them against the file's digest.
    pub fn open(&self, control: &Control) -> Result<(File, Stream)> {
        let file = self.pick(control.state().release(&self.release)?)?;
        Ok((file.clone(), hosted::open(&control.blobs, file)?))
    }
}
