//! What every command starts from.

use flotilla_control::{Author, Control, Settings};
use flotilla_workflows::Result;

use crate::cli::Global;
use crate::ui::Ui;

pub(crate) struct Context<'a> {
    pub(crate) global: Global,
    pub(crate) ui: &'a Ui,
}

impl Context<'_> {
    pub(crate) fn settings(&self) -> Result<Settings> {
        Settings::load(&self.global.config)
    }

    /// Opens the store. Commands go by the config in the ledger, so an unrecorded edit gets a warning.
    pub(crate) fn control(&self) -> Result<Control> {
        let settings = self.settings()?;
        let control = Control::open(&settings)?;
        if settings.config != *control.state().config() {
            self.ui.warn(format!(
                "{} differs from the config in the ledger; to record it, run: flotilla apply",
                self.global.config.display()
            ));
        }
        Ok(control)
    }

    pub(crate) fn author(&self) -> Author {
        let set = |variable: &str| std::env::var(variable).ok().filter(|name| !name.trim().is_empty());
        let actor = ["FLOTILLA_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN", "USER", "USERNAME", "LOGNAME"]
            .into_iter()
            .find_map(set);
        Author { actor: actor.unwrap_or_else(|| "unknown".into()), reason: self.global.reason.clone() }
    }
}
