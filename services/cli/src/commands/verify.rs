use flotilla_compat::counted;
use flotilla_workflows::Problem;
use indicatif::HumanBytes;

use crate::context::Context;
use crate::ui::{Done, Failed, document};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also check that the ledger still holds what `flotilla checkpoint` once printed to this file
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<std::path::PathBuf>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let checkpoint =
        args.checkpoint.map(|path| flotilla_control::read_json(&path, "a checkpoint")).transpose()?;
    let report = match cx.remote()? {
        Some(remote) => remote.call(&flotilla_control::api::Verify { checkpoint })?,
        // Not through an opened store: a damaged one does not open.
        None => flotilla_control::verify(&cx.settings()?, checkpoint, cx.ui)?,
    };
    if !report.trusted {
        cx.ui.warn("the ledger was checked only against the key in its own first entry; set ledger_key in the config");
    }
    report.faults.iter().for_each(|fault| cx.ui.say(fault.described("fault")));
    if report.partial {
        cx.ui.warn(format!(
            "the site, and what came after entry {}, can be checked only once the ledger is whole",
            report.entries
        ));
    }
    if let Some(first) = report.faults.first() {
        let message = format!("the store has {}; the first: {first}", counted(report.faults.len(), "fault"));
        return Err(Failed::with(Problem::environment("verify_failed", message), document(&report)?));
    }
    cx.ui.say(format!(
        "Verified {} entries and {} files ({}).",
        report.entries,
        report.files,
        HumanBytes(report.bytes)
    ));
    if report.unverified > 0 {
        cx.ui.warn(format!(
            "another host still serves {}, unverified; import again with --fetch",
            counted(report.unverified, "imported file")
        ));
    }
    document(report)
}
