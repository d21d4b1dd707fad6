//! Reading the output folder of electron-builder, Tauri, vpk, goreleaser or cargo-dist: its version, and what each file is for.

mod names;
mod records;
mod vpk;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flotilla_compat::{Name, Os, Platform, Target, Version, listed, listed_briefly};
use flotilla_workflows::{Code, Kind, Problem, Result, Role};
use walkdir::{DirEntry, WalkDir};

use crate::package::checks::{Checks, OutputLayout};
use crate::package::form::{Form, Installer};
use crate::package::input::StageFile;
use crate::package::mac::peek;
use names::Processor;
use records::Records;

/// Enough for `target/TRIPLE/release/bundle/nsis/FILE` inside a CI job's artifact.
const MAX_DEPTH: usize = 7;
const MAX_FILES: usize = 100_000;

/// The component that the files are for.
pub struct Wanted<'a> {
    pub name: &'a Name,
    pub kind: Kind,
    pub platforms: &'a [Platform],
    pub version: Option<&'a Version>,
}

pub struct Output {
    /// `None` where only the packages themselves can tell.
    pub version: Option<Version>,
    pub files: Vec<StageFile>,
    /// What was passed over, and why.
    pub remarks: Vec<String>,
}

/// A file that could be staged.
struct Found {
    path: PathBuf,
    name: String,
    form: Form,
    os: Os,
}

pub fn read_output(folder: &Path, wanted: &Wanted) -> Result<Output> {
    if wanted.kind.is_extension() || !folder.is_dir() {
        let problem = Problem::input(
            "bad_input",
            "--from takes the output folder of electron-builder, Tauri, vpk, goreleaser or cargo-dist",
        );
        return Err(problem.hint("for an extension, or for one file, use --file PATH"));
    }
    let paths = files_in(folder)?;
    let output = match Checks::of(wanted.kind).output {
        OutputLayout::ByName => by_name(folder, &paths, wanted)?,
        OutputLayout::Vpk => vpk::read(&paths, wanted)?,
    };
    checked(folder, output, wanted)
}

fn by_name(folder: &Path, paths: &[PathBuf], wanted: &Wanted) -> Result<Output> {
    let records = Records::read(paths, wanted.name);
    let mut found = Vec::from_iter(paths.iter().filter_map(|path| Found::of(path, &records, wanted.kind)));
    let version = version(wanted, &records, &found)?;

    let mut remarks = Vec::new();
    let stale = found
        .extract_if(.., |file| version.as_ref().is_some_and(|version| !names::is_of(&file.name, version)));
    let stale = listed_briefly(stale.map(|file| file.name));
    remarks.extend((!stale.is_empty()).then(|| format!("left out, as they are of another version: {stale}")));

    let mut by_target = BTreeMap::<Target, Vec<&Found>>::new();
    let mut foreign = Vec::new();
    for file in &found {
        let mut targets = file.targets(folder, &records, &found);
        targets.retain(|target| wanted.platforms.iter().any(|platform| target.serves(*platform)));
        foreign.extend(targets.is_empty().then_some(&file.name));
        targets.into_iter().for_each(|target| by_target.entry(target).or_default().push(file));
    }
    if !foreign.is_empty() {
        remarks.push(format!(
            "left out, as {} is not shipped for their platforms: {}",
            wanted.name,
            listed_briefly(foreign)
        ));
    }
    let mut files = Vec::new();
    for (target, candidates) in by_target {
        files.extend(with_roles(target, &candidates, &records, wanted)?);
    }
    Ok(Output { version, files, remarks })
}

/// Fails if there is no update, and names the platforms that have none.
fn checked(folder: &Path, Output { version, files, mut remarks }: Output, wanted: &Wanted) -> Result<Output> {
    if files.iter().all(|file| file.role != Role::Update) {
        let message = format!(
            "{} holds no file that updates {}, of the kind {}",
            folder.display(),
            wanted.name,
            wanted.kind
        );
        let problem =
            Problem::input("bad_input", message).hint("name the files yourself, with --file PLATFORM=PATH");
        return Err(Problem {
            causes: remarks.iter().map(|remark| Problem::input("left_out", remark)).collect(),
            ..problem
        });
    }
    let is_served = |platform: &&Platform| {
        files.iter().any(|file| file.role == Role::Update && file.platform.serves(**platform))
    };
    let unserved = listed(wanted.platforms.iter().filter(|platform| !is_served(platform)));
    remarks.extend(
        (!unserved.is_empty()).then(|| format!("{} holds no update for {unserved}", folder.display())),
    );
    Ok(Output { version, files, remarks })
}

/// Whether a folder holds the makings of a package, and not packages.
fn is_scratch(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_named_so = name.starts_with('.')
        || ["-unpacked", ".app", ".AppDir"].iter().any(|ending| name.ends_with(ending))
        || ["node_modules", "deps", "build", "incremental", "appimage_deb"].contains(&name.as_ref());
    let has_package =
        ["deb", "rpm"].iter().any(|extension| entry.path().with_added_extension(extension).exists());
    entry.depth() > 0 && entry.file_type().is_dir() && (is_named_so || has_package)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in WalkDir::new(folder)
        .max_depth(MAX_DEPTH)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_scratch(entry))
    {
        let entry = entry.map_err(|cause| Problem::input("unreadable_file", cause))?;
        paths.extend(Some(entry.into_path()).filter(|path| path.is_file()));
        if paths.len() > MAX_FILES {
            return Err(Problem::input(
                Code::TooLarge,
                format!("{} holds more than {MAX_FILES} files", folder.display()),
            ));
        }
    }
    Ok(paths)
}

/// The one that was given, or that the tool recorded, or that the names of the files agree on.
fn version(wanted: &Wanted, records: &Records, found: &[Found]) -> Result<Option<Version>> {
    if let Some(given) = wanted.version {
        let is_recorded = records.versions.is_empty() || records.versions.contains(given);
        if !is_recorded && !found.iter().any(|file| file.name.contains(given.as_str())) {
            let message = format!("the folder holds version {}, not {given}", listed(&records.versions));
            return Err(
                Problem::input("version_mismatch", message).hint("build it again, or leave the version out")
            );
        }
        return Ok(Some(given.clone()));
    }
    let mut versions = records.versions.clone();
    if versions.is_empty() {
        versions = BTreeSet::from_iter(found.iter().filter_map(|file| names::version_in(&file.name)));
    }
    match versions.last() {
        Some(highest) if versions.len() > 1 => {
            let message = format!("the folder holds several versions: {}", listed_briefly(&versions));
            Err(Problem::input("bad_input", message)
                .hint(format!("name one, like {}@{highest}", wanted.name)))
        }
        only => Ok(only.cloned()),
    }
}

impl Found {
    fn of(path: &Path, records: &Records, kind: Kind) -> Option<Self> {
        let name = path.file_name()?.to_str()?.to_owned();
        let form = Form::of(&name.parse().ok()?)?;
        let os = match form {
            Form::Installer(installer) => installer.os(),
            Form::Archive(_) => {
                records.systems.get(&name).map(|(os, _)| *os).or_else(|| names::os_in(&name))?
            }
        };
        // Beside the archives of a tool lies the bare program, and beside an installer its uninstaller.
        let is_bare_program =
            form == Form::Installer(Installer::Exe) && !(Checks::of(kind).forms)(os).contains(&form);
        (!is_bare_program && !name.starts_with("__")).then(|| Self { path: path.to_owned(), name, form, os })
    }

    fn targets(&self, folder: &Path, records: &Records, all: &[Self]) -> Vec<Target> {
        let named = records
            .systems
            .get(&self.name)
            .map(|(_, processor)| *processor)
            .or(names::processor_in(&self.name));
        if let Some(processor) = named {
            return Vec::from_iter(processor.on(self.os));
        }
        if let (Os::Macos, Form::Archive(archive)) = (self.os, self.form)
            && let Some(target) = peek::target_of(&self.path, archive)
        {
            return vec![target];
        }
        let place = self.path.strip_prefix(folder).unwrap_or(&self.path).to_string_lossy();
        // electron-builder names no processor in a build for x64.
        let mut processors = vec![names::processor_in(&place).unwrap_or(Processor::X64)];
        // Nor does it in an installer that holds both.
        let is_for_arm = |other: &Self| {
            other.os == Os::Windows && names::processor_in(&other.name) == Some(Processor::Arm64)
        };
        if self.os == Os::Windows
            && self.path.with_file_name("win-arm64-unpacked").is_dir()
            && !all.iter().any(is_for_arm)
        {
            processors.push(Processor::Arm64);
        }
        processors.into_iter().filter_map(|processor| processor.on(self.os)).collect()
    }
}

/// The best file of a platform is its update, and the rest are downloads.
fn with_roles(
    target: Target,
    files: &[&Found],
    records: &Records,
    wanted: &Wanted,
) -> Result<Vec<StageFile>> {
    let rank = |file: &Found| {
        let form = (Checks::of(wanted.kind).forms)(file.os).iter().position(|form| *form == file.form)?;
        let name = file.name.to_lowercase();
        let is_own = name
            .strip_prefix(wanted.name.as_str())
            .is_some_and(|rest| rest.starts_with(['-', '_', ' ', '.']));
        // A build against musl runs on every Linux.
        Some((
            !records.is_for_updater(&file.name),
            !is_own,
            form,
            !name.contains("setup"),
            !name.contains("musl"),
        ))
    };
    let best = files.iter().filter_map(|file| rank(file)).min();
    let is_best = |file: &Found| best.is_some() && rank(file) == best;
    if let [first, second, ..] = Vec::from_iter(files.iter().filter(|file| is_best(file)))[..] {
        let message = format!(
            "both {} and {} could be the update for {target}",
            first.path.display(),
            second.path.display()
        );
        return Err(Problem::input("bad_input", message)
            .hint("remove one from the folder, or name the files yourself with --file"));
    }
    let role = |file: &Found| if is_best(file) { Role::Update } else { Role::Download };
    Ok(files.iter().map(|file| StageFile::new(file.path.clone(), target, role(file))).collect())
}
