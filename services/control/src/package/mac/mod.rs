//! A Mac app in an archive, whichever updater it has.

mod facts;
mod info_plist;
pub(crate) mod peek;
mod soundness;

use flotilla_workflows::Result;
use flotilla_workflows::plan::FaultCode;

use super::contents::Contents;
use super::{Inspection, Package};
pub(super) use facts::{adopt_min_os, adopt_version};
pub(super) use info_plist::InfoPlist;

pub(super) const HOW_TO_ZIP: &str =
    "zip the app itself: ditto -c -k --sequesterRsrc --keepParent NAME.app NAME.zip";

pub(super) struct MacApp {
    /// In its archive, like `Acme.app`.
    pub(super) path: String,
    pub(super) info: InfoPlist,
}

/// The app that an updater would install, checked for whether it would start. `None` if there is none.
pub(super) fn checked_app(
    inspection: &Inspection,
    package: &mut Package,
    contents: &Contents,
) -> Result<Option<MacApp>> {
    // Sparkle also updates other bundles, such as a screen saver.
    let has_app = contents.bundles.keys().any(|path| path.ends_with(".app"));
    let is_meant = |path: &str| {
        if has_app { path.ends_with(".app") } else { path.contains('.') && !path.ends_with("pkg") }
    };
    let mut apps = Vec::new();
    for (path, bytes) in contents.bundles.iter().filter(|(path, _)| is_meant(path)) {
        apps.push(MacApp { path: path.clone(), info: InfoPlist::parse(path, bytes)? });
    }
    // Beside the app there may be another, such as its uninstaller.
    if apps.iter().any(|app| app.has_updater(contents)) {
        apps.retain(|app| app.has_updater(contents));
    }
    if let [first, second, ..] = &apps[..] {
        let message = format!("it holds more than one app: {} and {}", first.path, second.path);
        package.fault(FaultCode::WrongLayout, message, "archive only the app that is to be updated");
    }
    let app = apps.into_iter().next();
    if let Some(app) = &app {
        soundness::check(inspection, package, contents, app);
    }
    Ok(app)
}

/// Like [`checked_app`], for an updater that installs nothing else.
pub(super) fn required_app(
    inspection: &Inspection,
    package: &mut Package,
    contents: &Contents,
    remedy: &str,
) -> Result<Option<MacApp>> {
    let app = checked_app(inspection, package, contents)?;
    if app.is_none() {
        let inner = contents.files().find(|(path, _)| path.ends_with(".zip") || path.ends_with(".dmg"));
        let found = inner.map(|(path, _)| format!(", but it holds {path:.200}")).unwrap_or_default();
        package.fault(
            FaultCode::WrongLayout,
            format!("it holds no NAME.app/Contents/Info.plist{found}"),
            remedy,
        );
    }
    Ok(app)
}

impl MacApp {
    pub(super) fn has_framework(&self, contents: &Contents, name: &str) -> bool {
        contents.under(&format!("{}/Contents/Frameworks/{name}.framework/", self.path)).next().is_some()
    }

    fn has_updater(&self, contents: &Contents) -> bool {
        self.info.public_key.is_some()
            || self.info.feed_url.is_some()
            || self.has_framework(contents, "Sparkle")
            || self.has_framework(contents, "Squirrel")
    }
}
