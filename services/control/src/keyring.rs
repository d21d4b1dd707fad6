//! Private keys on this machine: environment variables first, then files that only the owner reads.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flotilla_compat::Name;
use flotilla_signing::{CrxKey, Digest, EdKey, PublicKey, WebhookKey};
use flotilla_workflows::{Kind, Problem, Result, State};
use zeroize::Zeroizing;

use crate::text::read_text;

pub(crate) const MAX_KEY_BYTES: u64 = 64 * 1024;

/// The private key of a component.
#[derive(Debug)]
pub(crate) enum Secret {
    Ed(Box<EdKey>),
    Crx(CrxKey),
}

impl Secret {
    pub(crate) fn generate(kind: Kind) -> Result<Self> {
        Ok(if kind == Kind::Crx {
            Self::Crx(CrxKey::generate()?)
        } else {
            Self::Ed(EdKey::generate()?.into())
        })
    }

    pub(crate) fn import(kind: Kind, text: &str) -> Result<Self> {
        Ok(if kind == Kind::Crx {
            Self::Crx(CrxKey::import(text)?)
        } else {
            Self::Ed(EdKey::import(text)?.into())
        })
    }

    pub(crate) fn public(&self) -> PublicKey {
        match self {
            Self::Ed(key) => key.public(),
            Self::Crx(key) => key.public(),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Keyring {
    folder: PathBuf,
}

/// The two places where one key may be.
struct Place {
    variable: String,
    file: PathBuf,
}

impl Place {
    fn load<T>(&self, import: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        match std::env::var(&self.variable).map(Zeroizing::new) {
            // CI systems set a secret that is not available to an empty string.
            Ok(text) if !text.trim().is_empty() => {
                import(&text).map(Some).map_err(|p| p.about(&self.variable))
            }
            _ if !self.file.exists() => Ok(None),
            _ => {
                let text = Zeroizing::new(read_text(&self.file, MAX_KEY_BYTES)?);
                import(&text).map(Some).map_err(|problem| problem.about(self.file.display()))
            }
        }
    }

    fn lacking(&self, code: &'static str, message: String) -> Problem {
        Problem::refused(code, message).hint(format!(
            "put the right key in {} or in {}",
            self.file.display(),
            self.variable
        ))
    }
}

fn in_a_variable(name: &Name) -> String {
    name.as_str().to_uppercase().replace('-', "_")
}

impl Keyring {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    fn ledger_place(&self) -> Place {
        Place { variable: "FLOTILLA_LEDGER_KEY".into(), file: self.folder.join("ledger.key") }
    }

    fn place(&self, name: &Name, kind: Kind) -> Place {
        let extension = if kind == Kind::Crx { "pem" } else { "key" };
        Place {
            variable: format!("FLOTILLA_KEY_{}", in_a_variable(name)),
            file: self.folder.join(format!("component-{name}.{extension}")),
        }
    }

    pub(crate) fn ledger(&self) -> Result<Option<EdKey>> {
        self.ledger_place().load(|text| Ok(EdKey::import(text)?))
    }

    pub(crate) fn require_ledger(&self) -> Result<EdKey> {
        let message = "the ledger's private key is not on this machine, so nothing can be changed from here";
        self.ledger()?.ok_or_else(|| self.ledger_place().lacking("missing_key", message.into()))
    }

    pub(crate) fn webhook(&self, name: &Name) -> Result<WebhookKey> {
        let place = Place {
            variable: format!("FLOTILLA_WEBHOOK_SECRET_{}", in_a_variable(name)),
            file: self.folder.join(format!("webhook-{name}.key")),
        };
        let message = format!("webhook {name} has no secret; `openssl rand -base64 32` makes one");
        place.load(|text| Ok(WebhookKey::import(text)?))?.ok_or_else(|| place.lacking("missing_key", message))
    }

    pub(crate) fn component(&self, name: &Name, kind: Kind) -> Result<Option<Secret>> {
        self.place(name, kind).load(|text| Secret::import(kind, text))
    }

    /// A component's private key, if it is the one that the ledger records.
    pub(crate) fn signer(&self, state: &State, name: &Name) -> Result<Secret> {
        let kind = state.config().component(name)?.kind;
        let place = self.place(name, kind);
        match self.component(name, kind)? {
            Some(secret) if state.key(name) == Some(&secret.public()) => Ok(secret),
            Some(_) => Err(place.lacking(
                "wrong_key",
                format!("the private key of {name} on this machine is not the one in the ledger"),
            )),
            None => {
                Err(place.lacking("missing_key", format!("the private key of {name} is not on this machine")))
            }
        }
    }

    pub(crate) fn save_ledger(&self, key: &EdKey) -> Result<()> {
        self.write(&self.ledger_place().file, &key.export())
    }

    /// Keeps a key that it replaces, since something may already trust that one.
    pub(crate) fn save(&self, name: &Name, secret: &Secret) -> Result<()> {
        let (kind, text) = match secret {
            Secret::Ed(key) => (Kind::App, key.export()),
            Secret::Crx(key) => (Kind::Crx, key.export()?),
        };
        let file = self.place(name, kind).file;
        if let Ok(old) = fs::read(&file).map(Zeroizing::new) {
            if *old == text.as_bytes() {
                return Ok(());
            }
            let kept = file.with_added_extension(format!("replaced-{:.8}", Digest::of(&*old)));
            fs::rename(&file, kept).map_err(Problem::io(format!("move {} aside", file.display())))?;
        }
        self.write(&file, &text)
    }

    fn write(&self, path: &Path, text: &str) -> Result<()> {
        let write = || -> io::Result<()> {
            fs::create_dir_all(self.folder.parent().unwrap_or(&self.folder))?;
            let mut folder = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            folder.recursive(true).create(&self.folder)?;
            fs::write(self.folder.with_file_name(".gitignore"), "*\n")?;
            // A temporary file is created with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(text.as_bytes())?;
            file.persist_noclobber(path)?.sync_all()?;
            #[cfg(unix)]
            fs::File::open(&self.folder)?.sync_all()?;
            Ok(())
        };
        write().map_err(Problem::io(format!("write {}", path.display())))
    }
}
