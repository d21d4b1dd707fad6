//! One check by Velopack's updater, and the download of what it finds. Prints what happened.
//!
//! Usage: velopack-client URL [downgrade], in a folder that has `app.nuspec`, `update` and `packages/`.

use std::error::Error;

use serde_json::{Value, json};
use velopack::locator::VelopackLocatorConfig;
use velopack::sources::HttpSource;
use velopack::{UpdateCheck, UpdateManager, UpdateOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args().nth(1).ok_or("it takes a URL")?;
    let may_downgrade = std::env::args().nth(2).is_some();
    let options = UpdateOptions { AllowVersionDowngrade: may_downgrade, ..UpdateOptions::default() };
    let home = std::env::current_dir()?;
    let locator = VelopackLocatorConfig {
        UpdateExePath: home.join("update"),
        PackagesDir: home.join("packages"),
        ManifestPath: home.join("app.nuspec"),
        CurrentBinaryDir: home.clone(),
        RootAppDir: home,
        IsPortable: true,
    };
    let manager = UpdateManager::new(HttpSource::new(url), Some(options), Some(locator))?;
    println!("{}", update(&manager).unwrap_or_else(|error| json!({ "error": error.to_string() })));
    Ok(())
}

fn update(manager: &UpdateManager) -> Result<Value, velopack::Error> {
    let UpdateCheck::UpdateAvailable(update) = manager.check_for_updates()? else {
        return Ok(json!({ "offered": null }));
    };
    // The download also verifies the size and the digest.
    manager.download_updates(&update, None)?;
    let full = &update.TargetFullRelease;
    Ok(json!({
        "offered": full.Version,
        "file": full.FileName,
        "notes": [full.NotesMarkdown, full.NotesHtml],
        "is_downgrade": update.IsDowngrade,
    }))
}
