use std::fs::File;
use std::path::{Path, PathBuf};

use flotilla_compat::{ReleaseId, listed};
use flotilla_control::api::{CandidateReply, ExportEvidence, GetCandidate, ListCandidates, RunGate};
use flotilla_control::{Staged, read_json};
use flotilla_signing::{Digest, copy_hashed};
use flotilla_workflows::plan::Attest;
use flotilla_workflows::{
    Built, Candidate, Commit, Evidence, Identity, Label, LaneResult, OsSigning, Problem, Result,
};

use crate::context::Context;
use crate::ui::{Done, document, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Freeze a commit, its versions and its lanes, and print the candidate's id; again, to find it
    Open {
        #[arg(required = true, value_name = "COMPONENT@VERSION")]
        releases: Vec<ReleaseId>,
        #[command(flatten)]
        source: Source,
        /// A lane that must attest, like linux or macos:notarized [repeatable; default: those that policies demand, or one per OS]
        #[arg(long = "lane", value_name = "NAME[:SIGNING]", value_delimiter = ',', value_parser = lane)]
        lanes: Vec<(Label, OsSigning)>,
    },
    /// Record what one lane built
    Attest(Box<AttestArgs>),
    /// Check every lane, and every file's digest and signature
    Gate { candidate: Label },
    /// List the candidates
    List,
    /// Show a candidate's lanes
    Show { candidate: Label },
    /// Print a gated candidate's evidence, as a signed in-toto statement
    Export { candidate: Label },
}

#[derive(clap::Args)]
pub(crate) struct Source {
    /// The source commit, whole
    #[arg(long, value_name = "SHA")]
    commit: Commit,
    /// What all lanes share besides the source: a file, or its SHA-256
    #[arg(long, value_name = "FILE_OR_DIGEST")]
    resources: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct AttestArgs {
    candidate: Label,
    #[arg(long)]
    lane: Label,
    #[command(flatten)]
    source: Source,
    /// What `flotilla stage --json` printed in this lane [repeatable]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    staged: Vec<PathBuf>,
    /// A file that this lane built, and that is staged unchanged [repeatable]
    #[arg(long = "file", value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    /// success or failure
    #[arg(long, default_value = "success")]
    result: LaneResult,
    /// Like rustc=1.95.0 [repeatable]
    #[arg(long, value_name = "NAME=VERSION", value_parser = tool)]
    toolchain: Vec<(String, String)>,
    /// What the OS's code signing says of the files: unsigned, signed or notarized
    #[arg(long, default_value = "unsigned", value_name = "STATUS")]
    os_signing: OsSigning,
}

fn lane(text: &str) -> Result<(Label, OsSigning)> {
    let (name, signing) = text.split_once(':').unwrap_or((text, "unsigned"));
    Ok((name.parse()?, signing.parse()?))
}

fn tool(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, version)| (name.trim().into(), version.trim().into()))
        .ok_or("write NAME=VERSION")
}

fn digest_of(path: &Path) -> Result<Digest> {
    let hashed = File::open(path).and_then(|file| copy_hashed(file, |_| Ok(())));
    hashed.map(|(digest, _)| digest).map_err(|cause| {
        Problem::input("unreadable_file", format!("cannot read {}: {cause}", path.display()))
    })
}

impl Source {
    fn resources(&self) -> Result<Option<Digest>> {
        self.resources.as_ref().map(|text| text.parse().or_else(|_| digest_of(Path::new(text)))).transpose()
    }
}

impl AttestArgs {
    fn into_request(self) -> Result<Attest> {
        let mut files = Vec::new();
        for path in &self.staged {
            let staged: Staged = read_json(path, "what a successful `flotilla stage --json` prints")?;
            let release = Some(staged.release);
            files.extend(staged.files.iter().map(|file| Built {
                name: file.name.to_string(),
                sha256: file.sha256,
                release: release.clone(),
            }));
        }
        for path in &self.files {
            files.push(Built {
                name: path.file_name().unwrap_or_default().to_string_lossy().into(),
                sha256: digest_of(path)?,
                release: None,
            });
        }
        let resources = self.source.resources()?;
        let toolchain = self.toolchain.into_iter().collect();
        let evidence = Evidence {
            commit: self.source.commit,
            resources,
            result: self.result,
            files,
            toolchain,
            os_signing: self.os_signing,
        };
        Ok(Attest { candidate: self.candidate, lane: self.lane, evidence })
    }
}

pub(crate) fn run(cx: &Context, command: Command) -> Done {
    match command {
        Command::Open { releases, source, mut lanes } => {
            // Of a lane that is named twice, the stricter wins.
            lanes.sort();
            let releases = releases.into_iter().collect();
            let lanes = lanes.into_iter().collect();
            let reply =
                cx.call(Identity { resources: source.resources()?, commit: source.commit, releases, lanes })?;
            cx.ui.say(&reply.candidate);
            reply.notes.iter().for_each(|note| cx.ui.warn(note));
            document(reply)
        }
        Command::Attest(args) => report(cx, cx.call(args.into_request()?)?),
        Command::Gate { candidate } => report(cx, cx.call(RunGate { candidate })?),
        Command::Show { candidate } => {
            let candidate = cx.call(GetCandidate { candidate })?;
            cx.ui.say(text(&candidate));
            document(candidate)
        }
        Command::List => {
            let list = cx.call(ListCandidates {})?;
            let row = |one: &Candidate| {
                [
                    one.id.to_string(),
                    crate::time::shown(one.opened_at),
                    gate(one),
                    listed(&one.identity.releases),
                ]
            };
            cx.ui.say(table(
                ["CANDIDATE", "OPENED (UTC)", "GATE", "RELEASES"],
                list.candidates.iter().map(row),
            ));
            document(list)
        }
        Command::Export { candidate } => {
            let envelope = document(cx.call(ExportEvidence { candidate })?)?;
            cx.ui.say(&envelope);
            Ok(envelope)
        }
    }
}

fn report(cx: &Context, reply: CandidateReply) -> Done {
    cx.ui.say(text(&reply.record));
    reply.notes.iter().for_each(|note| cx.ui.warn(note));
    document(reply)
}

fn gate(candidate: &Candidate) -> String {
    candidate
        .gate
        .as_ref()
        .map_or("not passed".to_owned(), |passed| format!("passed (entry {})", passed.entry))
}

fn text(candidate: &Candidate) -> String {
    let Candidate { id, identity, attestations, .. } = candidate;
    let row = |lane: &Label| match attestations.get(lane).map(|attestation| &attestation.evidence) {
        None => [lane.to_string(), "missing".into(), String::new(), String::new(), String::new()],
        Some(Evidence { result, os_signing, files, toolchain, .. }) => {
            let tools = listed(toolchain.iter().map(|(name, version)| format!("{name} {version}")));
            [lane.to_string(), result.to_string(), os_signing.to_string(), files.len().to_string(), tools]
        }
    };
    let lanes = table(["LANE", "RESULT", "OS SIGNING", "FILES", "TOOLCHAIN"], identity.lanes.keys().map(row));
    format!(
        "{id}: {} from {}\n\n{lanes}\n\nGate: {}",
        listed(&identity.releases),
        identity.commit,
        gate(candidate)
    )
}
