use std::path::{Path, PathBuf};

use flotilla_compat::{Os, Target};
use flotilla_control::api::{GetStatus, ListKeys};
use flotilla_control::{Out, Output, StageFile, Staging, Wanted, read_json, read_output};
use flotilla_workflows::plan::{FaultCode, Selector};
use flotilla_workflows::{Metadata, Problem, Result, Role};
use indicatif::HumanBytes;

use super::show;
use crate::context::Context;
use crate::ui::{Done, document};

#[derive(clap::Args)]
#[command(
    override_usage = "flotilla stage <COMPONENT[@VERSION]> --file <[PLATFORM=]PATH>... [OPTIONS]\n       flotilla stage <COMPONENT[@VERSION]> --from <FOLDER> [OPTIONS]"
)]
pub(crate) struct Args {
    /// The version may be left out where the package, or the folder of --from, states it
    #[arg(value_name = "COMPONENT[@VERSION]")]
    release: Selector,
    /// What an updater downloads; for every platform unless one is named [repeatable]
    #[arg(long = "file", value_name = "[PLATFORM=]PATH", num_args = 1.., required_unless_present_any = ["from", "downloads", "deltas", "informational"])]
    files: Vec<String>,
    /// The output folder of electron-builder, Tauri, vpk, goreleaser or cargo-dist, in which to find the files
    #[arg(long, value_name = "FOLDER")]
    from: Option<PathBuf>,
    /// Another form of the release, for people: a .deb beside an AppImage [repeatable]
    #[arg(long = "download", value_name = "[PLATFORM=]PATH")]
    downloads: Vec<String>,
    /// A delta from an earlier build, made by Sparkle's BinaryDelta or by vpk [repeatable]
    #[arg(long = "delta", value_name = "PLATFORM=FROM_BUILD=PATH")]
    deltas: Vec<String>,
    /// Where clients download it, in place of the store; with {name} in it, for every file [repeatable]
    #[arg(long = "url", value_name = "[PLATFORM=]URL", num_args = 1..)]
    urls: Vec<String>,
    /// Put the files that you are to upload in this folder, each under the name in its --url
    #[arg(long, value_name = "FOLDER", requires = "urls")]
    out: Option<PathBuf>,
    /// The build that Sparkle compares, for an app that is not a zipped .app [default: the version]
    #[arg(long = "build", value_name = "[PLATFORM=]BUILD")]
    builds: Vec<String>,
    /// The oldest OS that runs an app that is not a zipped .app
    #[arg(long = "min-os", value_name = "[PLATFORM=]VERSION")]
    min_os: Vec<String>,
    /// A program in the package and its arguments, which flotilla-install runs before it switches
    #[arg(long = "health-check", value_name = "[PLATFORM=]COMMAND")]
    health_checks: Vec<String>,
    /// Release notes: .md, .html, or plain text; with a language, a translation for Sparkle [repeatable]
    #[arg(long, value_name = "[LANGUAGE=]FILE")]
    notes: Vec<String>,
    /// Public facts for release.json and for objects in a bucket, or a JSON file of them [repeatable]
    #[arg(long, value_name = "KEY=VALUE|FILE")]
    metadata: Vec<String>,

    /// For a rescue: this is the code of VERSION, rebuilt, and contracts should take it for that
    #[arg(long, value_name = "VERSION")]
    restores: Option<flotilla_compat::Version>,
    /// Publish this file although it holds a secret, with --reason; never a key of this product [repeatable]
    #[arg(long = "allow-secret", value_name = "PATH_IN_PACKAGE", allow_hyphen_values = true)]
    allow_secrets: Vec<String>,
    /// Pass a check that is wrong about these files, with --reason; its refusal gives the code [repeatable]
    #[arg(long = "allow-package-fault", value_name = "CODE")]
    allow_package_faults: Vec<FaultCode>,
    /// Check everything, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    terms: crate::contract::Terms,
    #[command(flatten)]
    app: crate::app_terms::AppFlags,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let payloads = args.files.iter().map(|text| file(text, Role::Update));
    let mut files: Vec<StageFile> = payloads
        .chain(args.downloads.iter().map(|text| file(text, Role::Download)))
        .chain(args.deltas.iter().map(|text| delta(text)))
        .collect::<Result<_>>()?;
    let mut version = args.release.version.clone();
    let mut remarks = Vec::new();
    if let Some(folder) = &args.from {
        let mut output = output_in(cx, folder, &args.release)?;
        // A file that is named goes in place of the one that was found.
        let is_named = |found: &StageFile| {
            files.iter().any(|own| {
                own.role == Role::Update && found.role == Role::Update && own.platform == found.platform
            })
        };
        output.files.retain(|found| !is_named(found));
        files.extend(output.files);
        version = output.version;
        remarks = output.remarks;
    }
    declare(&mut files, &args.builds, &args.min_os)?;
    host(&mut files, &args.urls)?;
    assign(&mut files, "--health-check", &placed(&args.health_checks), |file, command| {
        file.health_check = Some(command.to_owned());
        Ok(())
    })?;
    let mut staging = Staging::new(args.release.component, version, files);
    staging.contract = args.terms.into_contract(&mut remarks)?;
    staging.app = args.app.into();
    (staging.notes, staging.translations) = crate::notes::read(&args.notes)?;
    for text in &args.metadata {
        match text.split_once('=').filter(|_| !Path::new(text).exists()) {
            Some((field, value)) => {
                drop(staging.metadata.insert(field.trim().to_owned(), value.trim().into()))
            }
            None => staging.metadata.extend(read_json::<Metadata>(text.as_ref(), "an object of metadata")?),
        }
    }
    staging.restores = args.restores;
    if args.out.is_some() {
        cx.refuse_server("stage --out")?;
    }
    staging.out = args.out.map_or(Out::Here, Out::Folder);
    staging.allow_secrets = args.allow_secrets;
    staging.allow_package_faults = args.allow_package_faults;
    staging.dry_run = args.dry_run;

    let mut staged = match cx.remote()? {
        Some(remote) => remote.stage(staging, cx.ui)?,
        None => cx.call(staging)?,
    };
    staged.notes.splice(..0, remarks);
    let release = &staged.release;
    cx.ui.say(match (staged.entry, staged.new) {
        (Some(entry), _) => {
            format!("Staged {release} (entry {entry}). No client sees it until it is promoted.")
        }
        (None, _) if !staged.repaired.is_empty() => format!("{release} is already staged with these files."),
        (None, true) => format!("Dry run: {release} can be staged."),
        (None, false) => format!("{release} is already staged with these files. Nothing to change."),
    });
    for name in &staged.repaired {
        cx.ui.say(format!("Repaired the stored copy of {name}, which was lost or damaged."));
    }
    cx.ui.say(show::files(&staged.files));
    for delta in &staged.deltas {
        cx.ui.say(format!(
            "From {} ({}), flotilla-install downloads {} instead of {}, which saves {}.",
            delta.from,
            delta.platform,
            HumanBytes(delta.delta_bytes),
            HumanBytes(delta.package_bytes),
            HumanBytes(delta.bytes_saved)
        ));
    }
    staged.assumed.iter().for_each(|assumed| cx.ui.say(format!("note: {assumed}")));
    staged.notes.iter().for_each(|note| cx.ui.warn(note));
    document(staged)
}

/// The folder is on this machine, and the config may be on a server.
fn output_in(cx: &Context, folder: &Path, release: &Selector) -> Result<Output> {
    let name = &release.component;
    let keys = cx.call(ListKeys {})?.keys;
    let known = keys.iter().map(|key| key.component.as_str());
    let unknown = || Problem::unknown("unknown_component", "component", name.as_str(), known);
    let kind = keys.iter().find(|key| key.component == *name).ok_or_else(unknown)?.kind;
    let channels = cx.call(GetStatus::default())?.channels;
    let tracks = channels.into_iter().take(1).flat_map(|channel| channel.components);
    let platforms =
        Vec::from_iter(tracks.filter(|track| track.name == *name).flat_map(|track| track.platforms));
    read_output(folder, &Wanted { name, kind, platforms: &platforms, version: release.version.as_ref() })
}

fn file(text: &str, role: Role) -> Result<StageFile> {
    // A path may hold `=` too, so a file that exists under the whole text wins.
    let is_platform = |text: &str| !text.contains('.') || text.parse::<Target>().is_ok();
    let (platform, path) = match text.split_once('=') {
        Some((platform, path)) if !Path::new(text).exists() && is_platform(platform) => {
            (platform.parse()?, path)
        }
        _ => (Target::Any, text),
    };
    Ok(StageFile::new(path.into(), platform, role))
}

fn delta(text: &str) -> Result<StageFile> {
    let [platform, build, path] = text.splitn(3, '=').collect::<Vec<_>>()[..] else {
        return Err(Problem::input("bad_input", "write --delta PLATFORM=FROM_BUILD=PATH"));
    };
    let mut file = StageFile::new(path.into(), platform.parse()?, Role::Delta);
    file.delta_from = Some(build.to_owned());
    Ok(file)
}

/// Hands `--build` and `--min-os` to the files that they are for. One that names a platform wins.
fn declare(files: &mut [StageFile], builds: &[String], min_os: &[String]) -> Result<()> {
    let systems =
        files.iter().flat_map(|file| file.platform.platforms().next()).map(|platform| platform.os());
    let spans_systems = [Os::Macos, Os::Windows].iter().all(|os| systems.clone().any(|found| found == *os));
    if spans_systems && min_os.iter().any(|text| !text.contains('=')) {
        let problem = Problem::input("bad_input", "one --min-os cannot be for both macOS and Windows");
        return Err(problem.hint("name the platform, like --min-os macos-arm64=13.0"));
    }
    assign(files, "--build", builds, |file, build| {
        file.build = Some(build.to_owned());
        Ok(())
    })?;
    assign(files, "--min-os", min_os, |file, version| {
        file.min_os = Some(version.parse()?);
        Ok(())
    })
}

/// Gives a platform to each value that has none. The value itself may hold `=` too.
fn placed(values: &[String]) -> Vec<String> {
    let is_placed =
        |text: &str| text.split_once('=').is_some_and(|(platform, _)| platform.parse::<Target>().is_ok());
    values.iter().map(|text| if is_placed(text) { text.clone() } else { format!("any={text}") }).collect()
}

/// An address with `{name}` in it is also for the platform's downloads and deltas.
fn host(files: &mut [StageFile], urls: &[String]) -> Result<()> {
    let (patterns, plain): (Vec<String>, Vec<String>) =
        placed(urls).into_iter().partition(|url| url.contains("{name}"));
    let set = |file: &mut StageFile, url: &str| {
        file.url = Some(url.to_owned());
        Ok(())
    };
    assign_to(files, |_| true, "--url", &patterns, set)?;
    assign(files, "--url", &plain, set)
}

/// Gives each value to the update files of its platform.
fn assign(
    files: &mut [StageFile],
    flag: &str,
    values: &[String],
    set: fn(&mut StageFile, &str) -> Result<()>,
) -> Result<()> {
    assign_to(files, |role| role == Role::Update, flag, values, set)
}

fn assign_to(
    files: &mut [StageFile],
    takes_it: fn(Role) -> bool,
    flag: &str,
    values: &[String],
    set: fn(&mut StageFile, &str) -> Result<()>,
) -> Result<()> {
    let mut parsed = Vec::new();
    for text in values {
        let (platform, value) = text.split_once('=').unwrap_or(("any", text));
        parsed.push((platform.parse::<Target>()?, value));
    }
    parsed.sort_by_key(|(target, _)| std::cmp::Reverse(*target));
    if parsed.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1) {
        return Err(Problem::input("bad_input", format!("{flag} is given twice for one platform")));
    }
    for (target, value) in parsed {
        let is_meant = |file: &&mut StageFile| {
            takes_it(file.role) && file.platform.platforms().all(|p| target.serves(p))
        };
        let mut meant = files.iter_mut().filter(is_meant).peekable();
        if meant.peek().is_none() {
            return Err(Problem::input(
                "bad_input",
                format!("{flag} is given for {target}, but no --file is"),
            ));
        }
        meant.try_for_each(|file| set(file, value))?;
    }
    Ok(())
}
