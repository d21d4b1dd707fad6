//! Staging: inspect, sign, store, record. Nothing is written until every file has passed.

use std::path::PathBuf;

use flotilla_compat::{Contract, Name, ReleaseId, Target, Version};
use flotilla_signing::{Counted, EdKey, copy_hashed};
use flotilla_workflows::plan::{Request, Stage};
use flotilla_workflows::{
    AppTerms, Audience, Author, Custody, Event, File, FileName, Kind, Outside, Problem, Result, Role, Status,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::package::{self, Inspection, Package};
use crate::{Control, NotesFile, Progress};

const NO_BRIDGE: &str =
    "an earlier key is not on this machine, so the feeds of that key will not offer this release";

/// What to stage.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Staging {
    pub component: Name,
    /// May be left to a package that states its own.
    pub version: Option<Version>,
    pub files: Vec<StageFile>,
    #[serde(default)]
    pub contract: Contract,
    pub notes: Option<NotesFile>,
    /// The notes in further languages, by language tag.
    #[serde(default)]
    pub translations: std::collections::BTreeMap<String, NotesFile>,
    /// For an app. With `informational`, there may be no files.
    #[serde(default)]
    pub app: AppTerms,
    /// The version whose code was rebuilt for a rescue. Contracts take the release for that one.
    pub restores: Option<Version>,
    /// Check everything, and write nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct StageFile {
    /// Never taken from the wire: a caller must not name a file of the server's.
    #[serde(skip)]
    pub path: PathBuf,
    pub platform: Target,
    #[serde(default)]
    pub role: Role,
    /// The upload is a folder that the sender zipped, which only an extension may be.
    #[serde(default)]
    pub folder: bool,
    /// The public name. By default, the last part of the path.
    pub name: Option<FileName>,
    pub build: Option<String>,
    pub min_os: Option<Version>,
    /// A program in the package and its arguments, which our installer runs before it switches.
    pub health_check: Option<String>,
    /// For a Sparkle delta, the build that it applies to.
    pub delta_from: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Staged {
    pub release: ReleaseId,
    /// Whether anything was new.
    pub changed: bool,
    pub entry: Option<u64>,
    pub files: Vec<File>,
    pub notes: Vec<String>,
}

impl Staging {
    pub fn new(component: Name, version: Option<Version>, files: Vec<StageFile>) -> Self {
        Self {
            component,
            version,
            files,
            contract: Contract::default(),
            notes: None,
            translations: Default::default(),
            app: AppTerms::default(),
            restores: None,
            dry_run: false,
        }
    }
}

impl StageFile {
    pub fn new(path: PathBuf, platform: Target, role: Role) -> Self {
        Self {
            path,
            platform,
            role,
            folder: false,
            name: None,
            build: None,
            min_os: None,
            health_check: None,
            delta_from: None,
        }
    }

    /// Opens the file for sending to an admin plane, with its size. A folder is zipped first.
    pub fn open_for_upload(&mut self) -> Result<(std::fs::File, u64)> {
        self.folder = self.path.is_dir();
        let own_name = self.path.file_name().unwrap_or_default().to_string_lossy();
        // An extension's public name comes from its manifest, so any will do for the journey.
        self.name = self.name.take().or(if self.folder {
            Some("folder.zip".parse()?)
        } else {
            Some(own_name.parse()?)
        });
        package::open_for_upload(&self.path)
    }

    /// What to call the file in a message.
    fn label(&self) -> String {
        self.name.as_ref().map_or_else(|| self.path.display().to_string(), FileName::to_string)
    }
}

impl Control {
    pub(crate) fn stage(
        &mut self,
        staging: &Staging,
        author: &Author,
        progress: &dyn Progress,
    ) -> Result<Staged> {
        author.grant.check_component(&staging.component)?;
        let name = &staging.component;
        let inspection = Inspection::new(self, name, progress)?;
        let (kind, key) = (inspection.kind, inspection.key.clone());
        let notes = crate::notes::render_all(staging.notes.as_ref(), &staging.translations)?;
        if kind != Kind::App && !staging.app.is_empty() {
            return Err(Problem::input(
                "bad_input",
                format!("options for Sparkle are for an app, not for the kind {kind}"),
            ));
        }
        if !staging.dry_run {
            self.keyring.require_ledger(self.state())?;
        }

        let inspect = |file: &StageFile| {
            package::inspect(&inspection, file).map_err(|problem| problem.about(file.label()))
        };
        let mut packages: Vec<Package> = staging.files.iter().map(inspect).collect::<Result<_>>()?;
        let mut remarks: Vec<String> = packages.iter().flat_map(|package| package.remarks.clone()).collect();
        let release = ReleaseId::new(name, &settle_version(staging, kind, &packages, &mut remarks)?);
        let (mut files, mut derived) = (Vec::new(), Vec::new());
        for (input, package) in staging.files.iter().zip(&mut packages) {
            let keys = self.signers(name, input.platform)?;
            if keys.iter().any(Option::is_none) && remarks.iter().all(|remark| remark != NO_BRIDGE) {
                remarks.push(NO_BRIDGE.to_owned());
            }
            package::complete(&inspection, package, input.role, &release.version, &keys)
                .map_err(|problem| problem.about(input.label()))?;
            package.details.app =
                if input.role == Role::Update { staging.app.clone() } else { AppTerms::default() };
            files.push(signed(input.platform, input.role, package, &keys, progress)?);
            for (role, made) in std::mem::take(&mut package.derived) {
                derived.push((signed(input.platform, role, &made, &keys, progress)?, made));
            }
        }
        for (file, made) in derived {
            files.push(file);
            packages.push(made);
        }
        let is_held = |file: &File| {
            self.state().find(&release).is_some_and(|held| held.file(&file.reference()).is_some())
        };
        for index in 0..files.len() {
            if files[index].role == Role::Update && !is_held(&files[index]) && !staging.dry_run {
                let (deltas, made): (Vec<_>, Vec<_>) = self
                    .deltas(&release, &files[index], &packages[index].spool, progress)?
                    .into_iter()
                    .unzip();
                files.extend(deltas);
                packages.extend(made);
            }
        }

        if files.is_empty() {
            files
                .push(page(&staging.app, self.state().config().component(name)?.build_of(&release.version))?);
        }
        let contract = staging.contract.clone();
        let request = Request::Stage(Stage {
            release: release.clone(),
            contract,
            notes,
            files: files.clone(),
            key,
            restores: staging.restores.clone(),
        });
        let plan = self.plan(&request, author)?;
        plan.check()?;
        remarks.extend(plan.notes);
        let mut staged =
            Staged { release, changed: !plan.events.is_empty(), entry: None, files, notes: remarks };
        if staging.dry_run {
            return Ok(staged);
        }
        for (index, package) in packages.iter().enumerate() {
            let digest = package.spool.sha256;
            let is_new = plan
                .events
                .iter()
                .any(|event| matches!(event, Event::FileAdded { file, .. } if file.sha256 == digest));
            if packages[..index].iter().all(|earlier| earlier.spool.sha256 != digest) {
                self.store_blob(package, is_new, progress)?;
            }
        }
        staged.entry = self.commit(request, Default::default(), author, progress)?.entry;
        staged.changed = staged.entry.is_some();
        Ok(staged)
    }

    /// Each Ed25519 key that the component has had. An earlier one may be gone once its clients are
    /// offered a bridge: a release signed both by it and by a later key.
    fn signers(&self, component: &Name, target: Target) -> Result<Vec<Option<EdKey>>> {
        let (state, declared) = (self.state(), self.state().config().component(component)?);
        let place = self.keyring.of_component(component, declared.kind);
        let keys = Vec::from_iter(state.keys(component).filter(|key| key.is_ed25519()).cloned());
        let has_bridge = |key: usize| {
            let is_bridge = |offering: &flotilla_workflows::Offering| {
                let file = state
                    .find(&ReleaseId::new(component, &offering.version))
                    .and_then(|release| release.file(offering.files.first()?));
                offering.status() == Status::Live
                    && !offering.is_partial()
                    && file.is_some_and(|file| {
                        file.signature_by(key).is_some() && file.signatures().count() > key + 1
                    })
            };
            let platforms = || declared.platforms.iter().filter(|platform| target.serves(**platform));
            let mut tracks = state.config().channels.iter().flat_map(|channel| {
                platforms().filter_map(move |platform| state.track(channel, component, *platform))
            });
            key + 1 < keys.len() && tracks.all(|track| track.offerings().iter().any(is_bridge))
        };
        let signer = |index: usize| match has_bridge(index) {
            true => place.find(&keys[index]),
            false if index + 1 == keys.len() => {
                place.require(&keys[index..], &format!("the private key of {component}")).map(Some)
            }
            false => place
                .require(
                    &keys[index..=index],
                    &format!("key {} of {component}, whose clients have no bridge release yet,", index + 1),
                )
                .map(Some),
        };
        (0..keys.len()).map(signer).collect()
    }

    /// A file that is already recorded is written only if its blob is lost or damaged.
    pub(crate) fn store_blob(&self, package: &Package, is_new: bool, progress: &dyn Progress) -> Result<()> {
        let spool = &package.spool;
        let is_intact = || {
            let stored = self.blobs.open(spool.sha256, None).ok();
            stored.and_then(|stream| copy_hashed(stream, |_| Ok(())).ok()) == Some((spool.sha256, spool.size))
        };
        if !is_new && is_intact() {
            return Ok(());
        }
        progress.begin(&format!("storing {}", package.name), spool.size);
        let from = spool.read().map_err(Problem::io("read a temporary file"))?;
        self.blobs.put(spool.sha256, &mut Counted(from, progress), spool.size)
    }
}

fn signed(
    platform: Target,
    role: Role,
    package: &Package,
    keys: &[Option<EdKey>],
    progress: &dyn Progress,
) -> Result<File> {
    let Package { spool, name, details, .. } = package;
    let sign = |key: &EdKey| {
        progress.begin(&format!("signing {name}"), 2 * spool.size);
        key.sign_stream(|| Ok(Counted(spool.read()?, progress)), spool.sha256)
    };
    let mut signatures =
        keys.iter().map(|key| key.as_ref().map(sign).transpose()).collect::<Result<Vec<_>, _>>()?.into_iter();
    let file = File::new(platform, role, name.clone(), spool.sha256, spool.size);
    Ok(File {
        signature: signatures.next().flatten(),
        later_signatures: signatures.collect(),
        details: details.clone(),
        ..file
    })
}

/// What stands for the file of an update that only sends people to a page.
fn page(terms: &AppTerms, build: Option<String>) -> Result<File> {
    let mut outside = Outside::at(terms.link.clone().unwrap_or_default());
    outside.custody = Custody::Page;
    let mut file =
        File::new(Target::Any, Role::Update, "page".parse()?, flotilla_signing::Digest::UNKNOWN, 0);
    (file.outside, file.details.app, file.details.build) = (Some(outside.into()), terms.clone(), build);
    Ok(file)
}

/// The declared version, checked against what the packages say; or theirs, if none was declared.
fn settle_version(
    staging: &Staging,
    kind: Kind,
    packages: &[Package],
    remarks: &mut Vec<String>,
) -> Result<Version> {
    let name = &staging.component;
    if packages.is_empty() && staging.app.informational != Some(Audience::Everyone) {
        return Err(
            Problem::input("bad_input", "there is no file to stage").hint("add --file [PLATFORM=]PATH")
        );
    }
    let stated = || packages.iter().filter_map(|package| Some((&package.name, package.version.as_ref()?)));
    let Some(version) = staging.version.as_ref().or(stated().next().map(|(_, version)| version)) else {
        return Err(Problem::input("bad_input", "the files do not state a version")
            .hint(format!("write {name}@VERSION")));
    };
    for (file, own) in stated().filter(|(_, own)| *own != version) {
        let message = format!("{file} says that it is version {own}, not {version}");
        // An app's own version is only for display, and on a Mac it cannot carry a pre-release.
        if kind != Kind::App || staging.version.is_none() {
            return Err(Problem::input("version_mismatch", message)
                .hint("correct the package, or the version that you gave"));
        }
        remarks.extend((own.numbers() != version.numbers()).then_some(message));
    }
    // Chromium is told the version in the package's own spelling, which it is sure to read.
    Ok(stated().find(|_| kind == Kind::Crx).map_or(version, |(_, own)| own).clone())
}
