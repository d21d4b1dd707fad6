//! The current set, and the earlier ones that it could give way to.

use flotilla_compat::ReleaseId;
use flotilla_workflows::Result;

use super::marks::Mark;
use super::{Folder, Set};

#[derive(Debug, Clone)]
pub(crate) struct Shelf {
    pub(crate) current: Set,
    pub(crate) is_confirmed: bool,
    /// The newest earlier set that is confirmed, or else the one before.
    pub(crate) way_back: Option<Set>,
    is_way_back_confirmed: bool,
}

impl Shelf {
    pub(crate) fn last_confirmed(&self) -> Option<&Set> {
        match (self.is_confirmed, self.is_way_back_confirmed) {
            (true, _) => Some(&self.current),
            (false, true) => self.way_back.as_ref(),
            (false, false) => None,
        }
    }

    pub(crate) fn sets(&self) -> impl Iterator<Item = &Set> {
        [&self.current].into_iter().chain(&self.way_back)
    }

    /// What going back would leave, and may hold against a release. What a rescue went down to is
    /// not among it: that must stay on offer, or the rescue would be undone for good.
    pub(crate) fn newcomers(&self) -> Vec<ReleaseId> {
        let Some(way_back) = &self.way_back else { return Vec::new() };
        let mut newcomers = self.current.lock.beyond(Some(&way_back.lock));
        newcomers.retain(|id| way_back.lock.is_below(id));
        newcomers
    }
}

impl Folder {
    /// `None` if nothing is installed.
    pub(crate) fn shelf(&self) -> Result<Option<Shelf>> {
        let Some(current) = self.current()? else { return Ok(None) };
        let mut shelf = Shelf {
            is_confirmed: self.has_mark(current.number, Mark::Confirmed)?,
            current,
            way_back: None,
            is_way_back_confirmed: false,
        };
        for set in self.sets()?.into_iter().rev().filter(|set| set.number < shelf.current.number) {
            if self.has_mark(set.number, Mark::Abandoned)? {
                continue;
            }
            if self.has_mark(set.number, Mark::Confirmed)? {
                shelf.way_back = Some(set);
                shelf.is_way_back_confirmed = true;
                break;
            }
            shelf.way_back.get_or_insert(set);
        }
        Ok(Some(shelf))
    }

    pub(crate) fn installed(&self) -> Result<Shelf> {
        self.shelf()?.ok_or_else(|| self.not_installed())
    }
}
