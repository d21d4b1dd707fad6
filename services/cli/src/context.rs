//! What every command starts from.

use std::cell::RefCell;

use flotilla_control::api::Operation;
use flotilla_control::{Control, Settings};
use flotilla_workflows::{Author, Code, PlainHttp, Problem, Result, is_unprintable};

use crate::options::Global;
use crate::remote::Remote;
use crate::time::CLOCK;
use crate::ui::Ui;

const MAX_ACTOR_BYTES: usize = 100;

pub(crate) struct Context<'a> {
    pub(crate) global: Global,
    pub(crate) ui: &'a Ui,
    /// The store, once a command has opened it.
    opened: RefCell<Option<Control>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(global: Global, ui: &'a Ui) -> Self {
        Self { global, ui, opened: RefCell::default() }
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        Settings::load(&self.global.config)
    }

    /// The admin plane, if the command is to go through one.
    pub(crate) fn remote(&self) -> Result<Option<Remote<'_>>> {
        if self.global.server.is_some() && self.global.break_glass.is_some() {
            return Err(Problem::input(
                "usage",
                "--break-glass is for working straight on the store, not through --server",
            )
            .hint("run it where the keys are, without --server or FLOTILLA_SERVER"));
        }
        let Some(server) = &self.global.server else { return Ok(None) };
        Remote::new(server, self.plain_http(), self.global.reason.as_deref()).map(Some)
    }

    pub(crate) fn plain_http(&self) -> PlainHttp {
        if self.global.send_token_in_clear { PlainHttp::Anywhere } else { PlainHttp::LoopbackOnly }
    }

    /// For commands that need the keys or the store at hand.
    pub(crate) fn refuse_server(&self, command: &str) -> Result<()> {
        let problem = Problem::input(
            "usage",
            format!("{command} works on this machine's keys and store, not through --server"),
        );
        self.global.server.as_ref().map_or(Ok(()), |_| {
            Err(problem.hint("run it where they are, without --server or FLOTILLA_SERVER"))
        })
    }

    /// Runs an operation on the store, or has the admin plane run it.
    pub(crate) fn call<O: Operation>(&self, operation: O) -> Result<O::Reply> {
        if let Some(remote) = self.remote()? {
            return remote.call(&operation);
        }
        let control = self.opened.take().map_or_else(|| self.control(), Ok)?;
        operation.run(self.opened.borrow_mut().insert(control), &self.author()?, self.ui)
    }

    /// Opens the store for the calls that follow, one of which will change it.
    pub(crate) fn prepare_to_write(&self) -> Result<()> {
        if self.global.server.is_none() && self.opened.borrow().is_none() {
            let settings = self.settings()?;
            let control = Control::open_to_write(&settings, CLOCK)?;
            self.warn_of_edits(&settings, &control);
            self.opened.replace(Some(control));
        }
        Ok(())
    }

    /// Opens the store. Commands go by the config in the ledger, so an unrecorded edit gets a warning.
    pub(crate) fn control(&self) -> Result<Control> {
        let settings = self.settings()?;
        let control = Control::open(&settings, CLOCK)?;
        self.warn_of_edits(&settings, &control);
        Ok(control)
    }

    pub(crate) fn warn_of_edits(&self, settings: &Settings, control: &Control) {
        match settings.config() {
            Ok(config) if config == control.state().config() => {}
            Ok(_) => self.ui.warn(format!(
                "{} differs from the config in the ledger; to record it, run: flotilla apply",
                self.global.config.display()
            )),
            Err(mistake) => self.ui.warn(format!("going by the config in the ledger, because of {mistake}")),
        }
    }

    /// Reads the config in order to record it, so that an edit gets no warning.
    pub(crate) fn edited_settings(&self) -> Result<Settings> {
        let settings = self.settings()?;
        self.opened
            .replace(self.global.server.is_none().then(|| Control::open(&settings, CLOCK)).transpose()?);
        Ok(settings)
    }

    /// Fails unless a person agrees, at a prompt or with `--yes`.
    pub(crate) fn agree(&self, question: &str) -> Result<()> {
        match self.global.yes || (self.ui.can_ask() && self.ui.confirm(question)) {
            true => Ok(()),
            false if self.ui.can_ask() => Err(Problem::input("not_confirmed", "nothing was changed")),
            false => Err(Problem::input(
                "not_confirmed",
                "nothing was changed, because there is no terminal to ask on",
            )
            .hint("add --yes")),
        }
    }

    pub(crate) fn author(&self) -> Result<Author> {
        let mut author = Author::direct(actor()?);
        author.reason = self.global.reason.clone();
        author.break_glass = self.global.break_glass.clone();
        Ok(author)
    }
}

/// The name for the log, from the first variable that gives one.
fn actor() -> Result<String> {
    for variable in ["FLOTILLA_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN", "USER", "USERNAME", "LOGNAME"] {
        let value = std::env::var(variable).unwrap_or_default();
        let name = value.trim();
        let problem = if name.len() > MAX_ACTOR_BYTES {
            Problem::input(Code::TooLarge, format!("{variable} is longer than {MAX_ACTOR_BYTES} bytes"))
        } else if name.contains(|c: char| c.is_control() || is_unprintable(c)) {
            Problem::input("bad_input", format!("{variable} holds a character that cannot be shown"))
        } else if name.is_empty() {
            continue;
        } else {
            return Ok(name.to_owned());
        };
        return Err(problem.hint("set FLOTILLA_ACTOR to the name that the log should show"));
    }
    Ok("unknown".to_owned())
}
