use std::path::Path;

use flotilla_compat::listed_briefly;
use flotilla_control::{Loss, Restored, Settings, drop_entries, find_break, go_on_after_loss, restore};
use flotilla_store::{Address, Break};
use flotilla_workflows::{Code, Problem};
use serde_json::json;

use crate::context::Context;
use crate::time::CLOCK;
use crate::ui::{Done, Failed, document};

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct Args {
    /// Put back lost and damaged entries and files from this backup, a folder or s3://bucket/prefix
    #[arg(long, value_name = "BACKUP")]
    from: Option<String>,
    /// With no backup, drop this damaged entry and all after it, and so undo their changes
    #[arg(long, value_name = "ENTRY")]
    drop_from: Option<u64>,
    /// Go on without the newest entries, which are gone for good: keep stopped what the live site has stopped, and end every token
    #[arg(long)]
    lost_entries: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    cx.refuse_server("repair")?;
    let settings = cx.settings()?;
    if let Some(entry) = args.drop_from {
        return drop_from(cx, &settings, entry);
    }
    if args.lost_entries {
        cx.agree("This ends every token, and cancels all that waits. Go on?")?;
        let recovered = go_on_after_loss(&settings, Loss::Assumed, &cx.author()?, CLOCK, cx.ui)?;
        crate::site::tell_of_recovery(cx.ui, &recovered);
        return document(recovered);
    }
    let restored = match args.from {
        Some(backup) => restore(&settings, &Address::parse(&backup, Path::new(""))?, cx.ui)?,
        None => Restored::default(),
    };
    let report = json!({ "entries": restored.entries, "blobs": restored.blobs, "dropped": [] });
    if !restored.entries.is_empty() || !restored.blobs.is_empty() {
        cx.ui.say(format!("Put back {} entries and {} blobs.", restored.entries.len(), restored.blobs.len()));
    }
    if let Some(found) = find_break(&settings)? {
        return Err(Failed::with(ways_out(cx, found), report));
    }
    // A ledger that replays may still have lost its end, which opening it shows.
    cx.control()?;
    if !restored.lacking.is_empty() {
        let message =
            format!("the backup has no sound copy of the blob {}", listed_briefly(&restored.lacking));
        let problem = Problem::environment(Code::BlobDamaged, message)
            .advise("to see whose it is, run", vec![vec!["verify".to_owned()]]);
        return Err(Failed::with(problem, report));
    }
    cx.ui.say("The ledger replays to its end. To check the files and the site too, run: flotilla verify");
    Ok(report)
}

fn ways_out(cx: &Context, found: Break) -> Problem {
    let Break { entry, last, cause, cannot_drop, .. } = found;
    let with_backup = format!("with a backup that holds entry {entry}, run: flotilla repair --from BACKUP");
    let problem = match cannot_drop {
        Some(why) => cause.hint(format!("{with_backup}; it cannot be dropped, since {why}")),
        None => {
            let lead = format!("{with_backup}\nwithout one, to undo entries {entry} to {last}, run");
            let command = vec!["repair".to_owned(), "--drop-from".to_owned(), entry.to_string()];
            cause.advise(&lead, vec![command]).with_options(&cx.global.for_advice())
        }
    };
    // Scripts follow advice, and dropping entries is for a person to decide.
    Problem { advice: Box::default(), ..problem }
}

fn drop_from(cx: &Context, settings: &Settings, entry: u64) -> Done {
    let Some(found) = find_break(settings)?.filter(|found| found.entry == entry) else {
        let problem =
            Problem::refused("not_damaged", format!("entry {entry} is not the first damaged entry"));
        return Err(problem.advise("run", vec![vec!["repair".to_owned()]]).into());
    };
    if found.cannot_drop.is_none() {
        cx.ui.tell(format!("This undoes entries {entry} to {}, halts and revocations included.", found.last));
        cx.ui.tell(format!("What entry {entry} changed cannot be told: {}", found.cause));
        if !found.later.is_empty() {
            cx.ui.tell(super::log::text(&found.later));
        }
        cx.agree("Drop them?")?;
    }
    drop_entries(settings, &found)?;
    cx.ui.say(format!("The ledger ends at entry {}. The store keeps the rest under replaced/.", entry - 1));
    cx.ui.say("Before you restart a server, run: flotilla repair --lost-entries");
    Ok(json!({ "entries": [], "blobs": [], "dropped": found.later }))
}
