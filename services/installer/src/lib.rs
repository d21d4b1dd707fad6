//! Installs and updates a compatible set of components, trusting no server.
//!
//! Everything that it acts on is verified from a pinned TUF root, and it resolves the set itself,
//! so a static site is enough. It holds no private key and never talks to a store, and it
//! never deletes a file that it did not install.
//!
//! ```no_run
//! use flotilla_install::{Installer, Options, Origin, Silent};
//!
//! # fn main() -> flotilla_install::Result<()> {
//! let root = std::fs::read_to_string("root.json").unwrap();
//! let origin = Origin::new("https://updates.example.com".parse()?, root, "stable".parse()?);
//! let installer = Installer::new("acme");
//! installer.install(origin, &Options::default(), &Silent)?;
//!
//! // Later, and as often as you like:
//! let outcome = installer.update(&Options::default(), &Silent)?;
//! println!("{} change(s)", outcome.changes.len());
//! # Ok(())
//! # }
//! ```

mod choose;
mod disk;
mod failure;
mod folder;
mod health;
mod host;
mod installer;
mod inventory;
mod kept;
mod lock;
mod memory;
mod sweep;
mod switch;
mod transport;
mod trust;
mod unpack;

pub use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
pub use flotilla_signing::{Digest, Progress, Silent};
pub use flotilla_workflows::{BaseUrl, Class, Problem, Result};
pub use installer::{Installed, Installer, Options, Outcome, Status};
pub use kept::Kept;
pub use lock::{Change, Lock, Locked, Package};
pub use memory::Origin;
