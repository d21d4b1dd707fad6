//! A backup as a file: a tar, encrypted with age under a passphrase, so that those two tools can open it too.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use age::DecryptError;
use age::secrecy::SecretString;
use age::stream::StreamWriter;
use flotilla_workflows::{Problem, Result};

use crate::keys::inventory::Texts;
use crate::text::{read_limited, unreadable};

/// scrypt then takes 256 MiB, and about a second.
const WORK: u8 = 18;
const MOST_WORK: u8 = 20;
/// Of a ledger entry, which is the largest of what is read whole.
pub(super) const MAX_SMALL_BYTES: u64 = 16 << 20;
const MARK: &[u8] = b"age-encryption.org/";

pub struct Passphrase(SecretString);

impl Passphrase {
    /// A line end that came with it from a file or a secret store is no part of it.
    pub fn new(text: String) -> Result<Self> {
        let text = zeroize::Zeroizing::new(text);
        match text.trim_end_matches(['\r', '\n']) {
            "" => Err(Problem::input("bad_input", "the passphrase is empty")),
            line => Ok(Self(line.into())),
        }
    }
}

pub(super) struct Packer(tar::Builder<StreamWriter<BufWriter<File>>>);

impl Packer {
    pub(super) fn add(&mut self, name: &str, size: u64, from: impl Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        self.0.append_data(&mut header, name, from)
    }
}

/// Whether a file begins as a backup does.
pub(super) fn has_mark(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MARK.len() as u64).read_to_end(&mut start));
    read.map(|_| start == MARK).map_err(unreadable(path))
}

/// Writes a backup beside `path`. It takes that name only when the caller persists it.
pub(super) fn write(
    path: &Path,
    passphrase: &Passphrase,
    fill: impl FnOnce(&mut Packer) -> Result<()>,
) -> Result<tempfile::NamedTempFile> {
    let failed = Problem::io(format!("write {}", path.display()));
    let file = tempfile::NamedTempFile::new_in(Path::new(".").join(path.parent().unwrap_or(path)))
        .map_err(&failed)?;
    let mut recipient = age::scrypt::Recipient::new(passphrase.0.clone());
    recipient.set_work_factor(WORK);
    let encryptor = age::Encryptor::with_recipients([&recipient as &dyn age::Recipient].into_iter());
    let output = BufWriter::new(file.reopen().map_err(&failed)?);
    let mut packer = Packer(tar::Builder::new(
        encryptor.map_err(Problem::io("encrypt"))?.wrap_output(output).map_err(&failed)?,
    ));
    fill(&mut packer)?;
    let stream = packer.0.into_inner().map_err(&failed)?;
    stream
        .finish()
        .and_then(|mut buffer| buffer.flush())
        .and_then(|()| file.as_file().sync_all())
        .map_err(&failed)?;
    Ok(file)
}

pub(super) fn damaged(why: impl std::fmt::Display) -> Problem {
    Problem::environment("backup_damaged", format!("the backup is damaged or cut short: {why}"))
        .hint("use another backup")
}

fn not_ours(path: &Path) -> Problem {
    Problem::input("bad_input", format!("{} is not a file that flotilla backup has written", path.display()))
}

fn open(path: &Path, passphrase: &Passphrase) -> Result<tar::Archive<impl Read + use<>>> {
    let file = BufReader::new(File::open(path).map_err(unreadable(path))?);
    let mut identity = age::scrypt::Identity::new(passphrase.0.clone());
    identity.set_max_work_factor(MOST_WORK);
    let decryptor = age::Decryptor::new_buffered(file).map_err(|_| not_ours(path))?;
    let stream =
        decryptor.decrypt([&identity as &dyn age::Identity].into_iter()).map_err(|cause| match cause {
            DecryptError::DecryptionFailed | DecryptError::KeyDecryptionFailed => Problem::refused(
                "wrong_passphrase",
                format!("that passphrase does not open {}", path.display()),
            ),
            DecryptError::NoMatchingKeys | DecryptError::ExcessiveWork { .. } => not_ours(path),
            other => damaged(other),
        })?;
    Ok(tar::Archive::new(stream))
}

/// The texts of the files that come before the store, by their names. The store is not read.
pub(super) fn read_front(path: &Path, passphrase: &Passphrase) -> Result<Texts> {
    let mut texts = Texts::new();
    for entry in open(path, passphrase)?.entries().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if name.starts_with("store/") {
            break;
        }
        let bytes = zeroize::Zeroizing::new(read_limited(entry, MAX_SMALL_BYTES).map_err(damaged)?);
        texts.insert(name, String::from_utf8_lossy(&bytes).into_owned().into());
    }
    Ok(texts)
}

/// Gives `take` the name, the size and the contents of each file. It fails unless all of the backup is whole.
pub(super) fn read(
    path: &Path,
    passphrase: &Passphrase,
    mut take: impl FnMut(&str, u64, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut archive = open(path, passphrase)?;
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if name.split(['/', '\\']).any(|part| matches!(part, "" | "." | "..")) {
            return Err(not_ours(path));
        }
        take(&name, entry.size(), &mut entry)?;
    }
    // Only its last chunk shows that nothing was cut off.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(damaged)
}
