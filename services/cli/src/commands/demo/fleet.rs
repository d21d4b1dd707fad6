//! A simulated fleet, so that the demo's console has something to show.

use flotilla_compat::Platform;
use flotilla_control::Control;
use flotilla_signing::Digest;
use flotilla_store::CountWriter;
use flotilla_workflows::fleet::{Asking, Outcome, Poller, Report, Served, Tally};
use flotilla_workflows::{Catalogue, Client, Cohort, InstallKey, Result, offered};
use jiff::{SignedDuration, Timestamp};

/// For alpha, and for stable.
const INSTALLS: [u32; 2] = [240, 1800];
const PLATFORMS: [Platform; 3] = [Platform::MacosArm64, Platform::LinuxX64, Platform::WindowsX64];

/// The same for the same words, from 0 to 1.
fn chance(words: String) -> f64 {
    Digest::of(words).leading_u64() as f64 / u64::MAX as f64
}

/// One install polls for each component, tries what it is offered, and reports.
fn live(tally: &mut Tally, catalogue: &Catalogue, number: u32, now: Timestamp) -> Result<()> {
    let id = format!("simulated-{}-{number}", catalogue.channel);
    let key = InstallKey::of(&id);
    let at = now - SignedDuration::from_hours(6).mul_f64(chance(format!("{id} time")).powf(1.6));
    let mut client = Client::default().on(PLATFORMS[number as usize % PLATFORMS.len()]);
    client.cohort = key.map_or(Cohort::Unknown, Cohort::Key);
    for name in catalogue.components.keys() {
        let mut choices = offered(catalogue, name, &client);
        let Some(newest) = choices.next() else { continue };
        let version = &newest.release.id.version;
        let before = choices.next().map(|one| &one.release.id.version);
        let has_failed = chance(format!("{id} {name} fails"))
            < if newest.offering.is_partial() && name.as_str() == "browser" { 0.07 } else { 0.006 };
        let is_late = before.is_some() && chance(format!("{id} {name} is late")) < 0.12;
        let installed = if has_failed || is_late { before } else { Some(version) };
        let served = Served {
            channel: catalogue.channel.clone(),
            component: name.clone(),
            client: client.clone(),
            installed: installed.cloned(),
            offer: Some(version.clone()),
        };
        let poller = Poller {
            asking: Asking::Feed,
            have: &client.have,
            install: key,
            link: None,
            cohort: client.cohort,
            served: std::slice::from_ref(&served),
        };
        tally.poll(catalogue, poller, at);
        if !is_late {
            let outcome = if has_failed { Outcome::Failed } else { Outcome::Installed };
            tally.report(
                catalogue,
                &Report {
                    bytes_saved: None,
                    id: id.clone(),
                    channel: served.channel,
                    component: served.component,
                    version: version.clone(),
                    outcome,
                    platform: client.platform,
                },
                at,
            )?;
        }
    }
    Ok(())
}

/// Returns how many installs it made up.
pub(super) fn simulate(control: &Control) -> Result<u32> {
    let state = control.state();
    let mut tally = Tally::default();
    for (channel, installs) in state.config().channels.iter().zip(INSTALLS) {
        let catalogue = state.catalogue(channel)?;
        (0..installs).try_for_each(|number| live(&mut tally, &catalogue, number, control.now()))?;
    }
    CountWriter::new(control.ledger().store().clone()).finish(tally, control.now())?;
    Ok(INSTALLS.iter().sum())
}
