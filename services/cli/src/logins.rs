//! The sessions that `flotilla login` has opened: one file for each admin plane, which only its owner reads.

use std::io::{self, Write};
use std::path::PathBuf;

use etcetera::BaseStrategy;
use flotilla_signing::{Digest, TokenSecret};
use flotilla_workflows::{BaseUrl, Problem, Result};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    server: BaseUrl,
    token: String,
}

pub(crate) fn file(server: &BaseUrl) -> Result<PathBuf> {
    let data =
        etcetera::choose_base_strategy().map_err(Problem::io("find the user's data folder"))?.data_dir();
    Ok(data.join("flotilla").join("logins").join(format!("{:.16}.json", Digest::of(server.to_string()))))
}

/// One that cannot be read is as good as none, and the next login replaces it.
pub(crate) fn saved(server: &BaseUrl) -> Option<TokenSecret> {
    let stored: Stored = flotilla_control::read_json(&file(server).ok()?, "a login").ok()?;
    TokenSecret::parse(&stored.token).filter(|_| stored.format == FORMAT && stored.server == *server)
}

pub(crate) fn save(server: &BaseUrl, secret: &TokenSecret) -> Result<()> {
    let path = file(server)?;
    let stored = Stored { format: FORMAT, server: server.clone(), token: secret.export().to_owned() };
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        // A temporary file is created with mode 0600.
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(new, "{}", serde_json::json!(stored))?;
        new.persist(&path)?;
        Ok(())
    };
    write().map_err(Problem::io(format!("write {}", path.display())))
}

pub(crate) fn forget(server: &BaseUrl) -> Result<()> {
    let path = file(server)?;
    std::fs::remove_file(&path).map_err(Problem::io(format!("delete {}", path.display())))
}
