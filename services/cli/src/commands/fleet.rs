use flotilla_compat::{ChannelName, counted, listed};
use flotilla_control::api::GetFleet;
use flotilla_workflows::fleet::{Adoption, Combination, ReleaseAdoption, Sign};
use indicatif::HumanBytes;

use crate::context::Context;
use crate::ui::{Done, document, table};

/// How many combinations are printed, besides every one that breaks a rule.
const SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// [default: every channel]
    channel: Option<ChannelName>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let request = GetFleet { channel: args.channel };
    let fleet = cx.call(request)?;
    cx.ui.say(Vec::from_iter(fleet.channels.iter().map(text)).join("\n\n"));
    fleet.faults.iter().for_each(|fault| cx.ui.warn(fault));
    document(fleet)
}

fn text(adoption: &Adoption) -> String {
    let Adoption { channel, installs, releases, combinations, .. } = adoption;
    let about = if adoption.estimated { "about " } else { "" };
    let mut sections = vec![format!(
        "{channel}: {about}{} with an id or a cookie in the last 7 days",
        counted(installs, "install")
    )];
    if adoption.platforms.iter().any(|share| share.platform.is_some()) {
        sections.push(format!("By platform: {}", adoption.by_platform()));
    }

    let count = |installs: u64| format!("{}{installs}", if installs > 0 { about } else { "" });
    let row = |one: &ReleaseAdoption| {
        let all: u64 =
            releases.iter().filter(|other| other.component == one.component).map(|other| other.running).sum();
        let running = if all == 0 {
            "-".to_owned()
        } else {
            format!("{} ({:.1}%)", count(one.running), 100.0 * one.running as f64 / all as f64)
        };
        let [polls, offers, downloads] =
            [one.polls, one.offers, one.downloads].map(|count| count.to_string());
        let [installed, failed] = match one.installed + one.failed {
            0 => ["-", "-"].map(str::to_owned),
            _ => [one.installed, one.failed].map(|count| count.to_string()),
        };
        [
            one.component.to_string(),
            if one.retired { format!("{} (retired)", one.version) } else { one.version.to_string() },
            running,
            polls,
            offers,
            downloads,
            installed,
            failed,
        ]
    };
    let header = ["COMPONENT", "VERSION", "RUNNING", "POLLS", "OFFERS", "DOWNLOADS", "INSTALLED", "FAILED"];
    sections.extend((!releases.is_empty()).then(|| table(header, releases.iter().map(row))));

    let unknown = adoption
        .unknown
        .iter()
        .filter(|(name, count)| **count > 0 && releases.iter().any(|one| one.component == **name));
    let unknown = listed(unknown.map(|(name, count)| format!("{name} {count}")));
    sections.extend(
        (!unknown.is_empty())
            .then(|| format!("Installs whose version is unknown, which RUNNING leaves out: {unknown}")),
    );

    let saving = releases.iter().filter(|one| one.bytes_saved > 0);
    let saving = listed(
        saving.map(|one| format!("{}@{} {}", one.component, one.version, HumanBytes(one.bytes_saved))),
    );
    sections.extend(
        (!saving.is_empty()).then(|| format!("Saved by deltas, as installers have reported: {saving}")),
    );

    let set_aside = releases.iter().filter_map(|one| {
        let rate = one.set_aside?;
        let about = if rate.is_estimate() { "about " } else { "" };
        Some(format!("{}@{} {about}{} of {}", one.component, one.version, rate.affected, rate.installs))
    });
    let set_aside = listed(set_aside);
    sections.extend(
        (!set_aside.is_empty())
            .then(|| format!("Failed before it was last promoted, resumed or narrowed: {set_aside}")),
    );

    let symptoms = releases.iter().flat_map(|one| {
        let worrying =
            one.symptoms.iter().filter(|symptom| symptom.sign != Sign::Failed && symptom.rate.affected > 0);
        worrying.map(move |symptom| format!("{}@{}: {symptom}", one.component, one.version))
    });
    sections.extend(Some(Vec::from_iter(symptoms).join("\n")).filter(|lines| !lines.is_empty()));

    let row = |one: &Combination| {
        let mark = |name| if one.retired.contains(name) { " (retired)" } else { "" };
        let have = listed(one.have.iter().map(|(name, version)| format!("{name}@{version}{}", mark(name))));
        [
            count(one.installs),
            have + &one.problem.as_ref().map(|problem| format!("\n  broken: {problem}")).unwrap_or_default(),
        ]
    };
    let shown = combinations.iter().enumerate().filter(|(rank, one)| *rank < SHOWN || one.problem.is_some());
    sections.extend(
        (!combinations.is_empty())
            .then(|| table(["INSTALLS", "RUN TOGETHER"], shown.map(|(_, one)| row(one)))),
    );
    sections.join("\n\n")
}
