//! One command's work on a folder whose lock it holds.

use std::cell::OnceCell;
use std::time::Duration;

use flotilla_workflows::{BaseUrl, Code, InstallerCatalogue, Result};

use crate::folder::in_use::Usage;
use crate::folder::memory::Memory;
use crate::folder::{Busy, Folder, Set};
use crate::net::http::Http;
use crate::net::trust::Source;
use crate::progress::{Progress, Step};

const PATIENCE_FOR_A_MOVE: Duration = Duration::from_secs(10);

pub(crate) struct Job<'a> {
    pub(crate) folder: &'a Folder,
    pub(crate) memory: Memory,
    pub(crate) progress: &'a dyn Progress,
    /// Set once the host has not answered, so that nothing waits for it a second time.
    pub(crate) is_offline: bool,
    http: OnceCell<Http>,
    _busy: Busy,
}

impl<'a> Job<'a> {
    pub(crate) fn new(folder: &'a Folder, busy: Busy, memory: Memory, progress: &'a dyn Progress) -> Self {
        Self { folder, memory, progress, is_offline: false, http: OnceCell::new(), _busy: busy }
    }

    /// For a folder that has had an `install`. Any other is left untouched.
    pub(crate) fn resume(folder: &'a Folder, progress: &'a dyn Progress) -> Result<Self> {
        let memory = || folder.memory()?.ok_or_else(|| folder.not_installed());
        memory()?;
        let busy = folder.take()?;
        Ok(Self::new(folder, busy, memory()?, progress))
    }

    pub(crate) fn http(&self) -> Result<&Http> {
        match self.http.get() {
            Some(http) => Ok(http),
            None => Http::new().map(|http| self.http.get_or_init(|| http)),
        }
    }

    pub(crate) fn remember(&self) -> Result<()> {
        self.folder.remember(&self.memory)
    }

    /// With a `patience`, the host is asked only once.
    pub(crate) fn catalogue(&mut self, patience: Option<Duration>) -> Result<InstallerCatalogue> {
        self.progress.step(&Step::Catalogue, 0);
        let base = self.memory.base_url.clone();
        let read = self.read_catalogue(&base, patience);
        self.is_offline = read.as_ref().is_err_and(|problem| problem.is(Code::Unreachable));
        let catalogue = read?;
        // It moves only once the new address has served metadata that verifies.
        let Some(new) = catalogue.new_address(&base).cloned() else { return Ok(catalogue) };
        let Ok(there) = self.read_catalogue(&new, patience.or(Some(PATIENCE_FOR_A_MOVE))) else {
            return Ok(catalogue);
        };
        self.memory.base_url = new;
        Ok(there)
    }

    fn read_catalogue(&mut self, base: &BaseUrl, patience: Option<Duration>) -> Result<InstallerCatalogue> {
        let workspace = self.folder.workspace()?;
        let source = Source {
            http: self.http()?,
            base,
            channel: &self.memory.channel,
            scratch: workspace.path(),
            patience,
        };
        let mut trust = self.memory.trust.clone();
        let catalogue = trust.refresh(&source);
        self.memory.trust = trust;
        catalogue
    }

    /// Makes `current` lead to another set. The memory is stored first, so no kill can part the two.
    pub(crate) fn switch(&mut self, from: Option<&Set>, to: &Set) -> Result<()> {
        if let Some(from) = from {
            self.memory.users = Usage::of(self.folder, &self.memory.users)?.users_on_leaving(from.number);
        }
        self.remember()?;
        self.folder.switch_to(to)
    }
}
