//! What the admin plane does by itself.

use flotilla_workflows::plan::{Request, Settle};
use flotilla_workflows::{Author, Result, TeamRole, Via};

use crate::control::Terms;
use crate::{Control, Outcome, Silent};

impl Control {
    /// Carries out the proposals whose time has come, and ends those that are void. Any number of
    /// planes may do so at once: the ledger takes each step once.
    pub fn settle_proposals(&mut self) -> Vec<Result<Outcome>> {
        let open: Vec<_> = self.state().open_proposals().map(|proposal| proposal.id).collect();
        let requests = open.into_iter().map(|proposal| Request::Settle(Settle { proposal }));
        requests.filter_map(|request| self.attend(request).transpose()).collect()
    }

    /// Commits a request of the timer's, unless there is nothing to it.
    fn attend(&mut self, request: Request) -> Result<Option<Outcome>> {
        let author = Author::timer();
        if self.plan(&request, &author)?.events.is_empty() {
            return Ok(None);
        }
        self.commit(request, Terms::default(), &author, &Silent).map(Some)
    }

    /// Records the first use of an admin token, which ends the free making of tokens on the store.
    pub fn note_use(&mut self, author: &Author) -> Result<()> {
        if matches!(author.via, Via::Token { .. })
            && author.grant.role == TeamRole::Admin
            && !self.state().admin_token_used()
        {
            self.commit(Request::NoteAdminToken, Terms::default(), author, &Silent)?;
        }
        Ok(())
    }
}
