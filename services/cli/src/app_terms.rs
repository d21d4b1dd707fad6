//! The flags that tell Sparkle and WinSparkle more about a release.

use flotilla_compat::Version;
use flotilla_workflows::{AppTerms, Audience};

#[derive(clap::Args)]
#[command(next_help_heading = "For Sparkle and WinSparkle")]
pub(crate) struct AppFlags {
    /// Users cannot skip it, and any kind may have this; with a build, only those below that
    #[arg(long, value_name = "BELOW_BUILD", require_equals = true)]
    critical: Option<Option<String>>,
    /// Open --link instead of installing, and then no file is needed; with a build, only for those below that
    #[arg(long, value_name = "BELOW_BUILD", require_equals = true, requires = "link")]
    informational: Option<Option<String>>,
    /// The release's web page
    #[arg(long, value_name = "URL")]
    link: Option<String>,
    /// A page with the whole version history
    #[arg(long, value_name = "URL")]
    full_notes_link: Option<String>,
    /// The newest macOS that runs it; 14 includes 14.7
    #[arg(long, value_name = "VERSION")]
    max_os: Option<Version>,
    /// The processor that a Mac needs
    #[arg(long, value_parser = ["arm64"], ignore_case = true)]
    hardware: Option<String>,
    /// Older builds do not see it (Sparkle 2.9)
    #[arg(long, value_name = "BUILD")]
    min_update_version: Option<String>,
    /// Older builds never install it without asking
    #[arg(long, value_name = "BUILD")]
    min_autoupdate_version: Option<String>,
    /// The dmg holds a .pkg, not an app; in an archive, staging sees that by itself
    #[arg(long)]
    installs_package: bool,
    /// The command line of a Windows installer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    installer_arguments: Option<String>,
}

impl From<AppFlags> for AppTerms {
    fn from(flags: AppFlags) -> Self {
        let build = |text: String| text.trim().trim_start_matches(['v', 'V']).to_owned();
        let audience = |below: Option<String>| below.map(build).map_or(Audience::Everyone, Audience::Below);
        Self {
            critical: flags.critical.map(audience),
            informational: flags.informational.map(audience),
            link: flags.link,
            full_notes_link: flags.full_notes_link,
            max_os: flags.max_os,
            needs_arm64: flags.hardware.is_some(),
            min_update_build: flags.min_update_version.map(build),
            min_autoupdate_build: flags.min_autoupdate_version.map(build),
            installs_package: flags.installs_package,
            installer_arguments: flags.installer_arguments,
        }
    }
}
