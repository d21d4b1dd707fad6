//! Installs a compatible set of components, keeps it up to date and keeps it running, trusting no server.
//!
//! Everything that it acts on is verified from a pinned TUF root, and it resolves the set itself,
//! so a static site is enough. It holds no private key and never talks to a store, and it
//! never deletes a file that it did not install, or a release that a program is using.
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
//! // Once the app has started well:
//! installer.confirm()?;
//!
//! // Later, and as often as you like:
//! let outcome = installer.update(&Options::default(), &Silent)?;
//! println!("changes: {}", outcome.changes.len());
//! # Ok(())
//! # }
//! ```

mod backoff;
mod child;
mod choose;
mod disk;
mod fetch;
mod folder;
mod health;
mod installer;
mod job;
mod lock;
mod machine;
mod net;
mod outcome;
mod own;
mod patch;
mod processes;
mod progress;
mod repair;
mod reports;
mod run;
mod switch;
mod system;
mod trial;
mod unpack;
mod update;

pub use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
pub use flotilla_signing::Digest;
pub use flotilla_workflows::{BaseUrl, Class, Problem, Result};
pub use folder::inventory::Damage;
pub use folder::kept::Kept;
pub use folder::memory::Origin;
pub use installer::Installer;
pub use lock::{Change, Lock, Locked, Package};
pub use outcome::{Installed, Outcome, Status};
pub use progress::{Progress, Silent, Step};
pub use repair::{Fault, Verification};
pub use run::{Event, Service, Updates};
pub use trial::Confirmation;
pub use update::Options;
