//! What is asked of each kind's packages. A new kind makes all of these choices, here.

use flotilla_compat::{Os, Version};
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{Kind, Problem, Result, Role};

use super::form::{ARCHIVES, Archive, Form, Look};
use super::input::StageFile;
use super::{Inspection, Package, app, bundle, cli, crx, electron, installers, open, spool, tauri, velopack};
use crate::keys::key::Key;

type Inspect = fn(&Inspection, &StageFile) -> Result<Package>;
type Complete = fn(&Inspection, &mut Package, Role, &Version, &[Option<Key>]) -> Result<()>;

pub(crate) struct Checks {
    /// For what an updater downloads.
    update: Inspect,
    /// For another form of the release, for people.
    download: Inspect,
    /// `None` if a staging may bring no deltas.
    delta: Option<Inspect>,
    /// Adds what depends on the release's version, or on the component's keys.
    pub(crate) complete: Complete,
    takes_folders: bool,
    pub(crate) output: OutputLayout,
    /// The forms that a build's output folder is searched for on a system, the best one first.
    pub(crate) forms: fn(Os) -> &'static [Form],
    pub(crate) options: Options,
    pub(crate) own_version: OwnVersion,
    pub(crate) fetched: Fetched,
}

/// How a build's output folder tells what each file is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutputLayout {
    ByName,
    /// By the lists that `vpk` writes.
    Vpk,
}

/// What a staging may declare about a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Options {
    None,
    MinOs,
    /// The lowest system, the build, and the terms of an appcast's item.
    Sparkle,
}

/// What the version that a package states counts for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OwnVersion {
    /// A version that is given may differ from it.
    ForDisplay,
    /// Its numbers must match. A Mac app need not carry a pre-release.
    SameNumbers,
    /// It must match, and clients are told it in the package's own spelling, which they are sure to read.
    GivesSpelling,
}

/// What is asked of an imported file, besides the digest and the signature that its feed gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fetched {
    Nothing,
    /// It is a sound CRX with the id that its feed gives.
    ExtensionId,
    /// It holds a program that the install scripts can find.
    Program,
}

impl Checks {
    pub(crate) fn of(kind: Kind) -> Self {
        let plain = Self {
            update: any_file,
            download: for_people,
            delta: None,
            complete: |_, _, _, _, _| Ok(()),
            takes_folders: false,
            output: OutputLayout::ByName,
            forms: |_| ARCHIVES,
            options: Options::None,
            own_version: OwnVersion::SameNumbers,
            fetched: Fetched::Nothing,
        };
        match kind {
            Kind::App => Self {
                update: app::inspect,
                delta: Some(app::inspect_delta),
                complete: settle_build,
                forms: app::forms,
                options: Options::Sparkle,
                // On a Mac it cannot carry a pre-release.
                own_version: OwnVersion::ForDisplay,
                ..plain
            },
            Kind::Bundle => {
                Self { update: bundle::inspect, forms: |_| &[Form::Archive(Archive::Zip)], ..plain }
            }
            Kind::Cli => Self { update: cli::inspect, fetched: Fetched::Program, ..plain },
            Kind::Crx => Self {
                update: crx::inspect,
                download: crx::inspect,
                takes_folders: true,
                own_version: OwnVersion::GivesSpelling,
                fetched: Fetched::ExtensionId,
                ..plain
            },
            Kind::Electron => Self {
                update: electron::inspect,
                download: electron::inspect,
                forms: electron::forms,
                options: Options::MinOs,
                ..plain
            },
            Kind::Resource => plain,
            Kind::Tauri => Self {
                update: tauri::inspect,
                download: tauri::inspect,
                complete: add_minisign,
                forms: tauri::forms,
                ..plain
            },
            Kind::Velopack => Self {
                update: velopack::inspect,
                delta: Some(velopack::inspect),
                output: OutputLayout::Vpk,
                own_version: OwnVersion::GivesSpelling,
                ..plain
            },
        }
    }

    pub(super) fn inspect(&self, inspection: &Inspection, input: &StageFile) -> Result<Package> {
        if input.folder && !self.takes_folders {
            return Err(spool::not_a_file());
        }
        let not_for_kind = || {
            let kind = inspection.kind;
            Problem::input(
                "bad_input",
                format!("--build, --min-os and --delta are for an app, not for the kind {kind}"),
            )
        };
        if !self.options.allow(input) {
            return Err(not_for_kind());
        }
        let misdeclared = || {
            let message = "blockmaps and copies for the installer are made here, and a delta, but no other file, names the build that it is from";
            Problem::input("bad_input", message)
        };
        let inspect = match input.role {
            Role::Update => self.update,
            Role::Download => self.download,
            Role::Delta => self.delta.ok_or_else(not_for_kind)?,
            Role::Blockmap | Role::InstallerCopy => return Err(misdeclared()),
        };
        if (input.role == Role::Delta) != input.delta_from.is_some() {
            return Err(misdeclared());
        }
        inspect(inspection, input)
    }
}

impl Options {
    fn allow(self, input: &StageFile) -> bool {
        match self {
            Self::None => input.build.is_none() && input.min_os.is_none(),
            Self::MinOs => input.build.is_none(),
            Self::Sparkle => true,
        }
    }
}

/// Anything will do, but an archive must be whole.
fn any_file(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let (mut package, contents) = open::by_name(inspection, input)?;
    let look = Look::of(&package.spool.head()?);
    if look == Look::LfsPointer && package.faults.is_empty() {
        package.fault(FaultCode::WrongForm, format!("it is {look}"), look.remedy());
    }
    package.contents = contents;
    Ok(package)
}

fn for_people(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let (mut package, _) = open::by_name(inspection, input)?;
    installers::check(&mut package, Role::Download)?;
    Ok(package)
}

fn settle_build(
    inspection: &Inspection,
    package: &mut Package,
    role: Role,
    version: &Version,
    _: &[Option<Key>],
) -> Result<()> {
    if role == Role::Update {
        app::settle_build(inspection, package, version)?;
    }
    Ok(())
}

fn add_minisign(
    inspection: &Inspection,
    package: &mut Package,
    _: Role,
    version: &Version,
    keys: &[Option<Key>],
) -> Result<()> {
    let sign = |key: &Key| tauri::sign(package, version, key, inspection.progress);
    package.details.minisign =
        keys.iter().map(|key| key.as_ref().map(sign).transpose()).collect::<Result<_>>()?;
    Ok(())
}
