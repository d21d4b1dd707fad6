//! One check by Tauri's updater, and the download and installation of what it finds. Prints what happened.
//!
//! Usage: tauri-client ENDPOINT PUBKEY INSTALLED_VERSION check|download|install, with `APPIMAGE` naming the installed file.

use std::error::Error;

use serde_json::{Value, json};
use tauri::test::{mock_builder, mock_context, noop_assets};
use tauri_plugin_updater::{Updater, UpdaterExt};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [endpoint, pubkey, version, action] = &arguments[..] else {
        return Err("it takes four arguments".into());
    };
    let settings = json!({
        "endpoints": [endpoint],
        "pubkey": pubkey,
        "dangerousInsecureTransportProtocol": true,
        "requireSignedVersion": true,
    });
    let mut context = mock_context(noop_assets());
    context.config_mut().plugins.0.insert("updater".to_owned(), settings);
    context.package_info_mut().version = version.parse()?;
    let app = mock_builder().plugin(tauri_plugin_updater::Builder::new().build()).build(context)?;
    let updater = app.updater_builder().no_proxy().build()?;

    let outcome = tauri::async_runtime::block_on(update(&updater, action));
    println!("{}", outcome.unwrap_or_else(|error| json!({ "error": error.to_string() })));
    Ok(())
}

async fn update(updater: &Updater, action: &str) -> tauri_plugin_updater::Result<Value> {
    let Some(update) = updater.check().await? else { return Ok(json!({ "offered": null })) };
    if action != "check" {
        // The download also verifies the signature.
        let bytes = update.download(|_, _| {}, || {}).await?;
        if action == "install" {
            update.install(bytes)?;
        }
    }
    Ok(json!({ "offered": update.version, "url": update.download_url, "notes": update.body }))
}
