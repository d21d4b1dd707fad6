//! A request as the arguments of `flotilla`.

use flotilla_compat::Target;
use jiff::Timestamp;

use crate::config::{Percent, Ramp};
use crate::plan::commands::request::Request;
use crate::plan::commands::scope::Scope;
use crate::release::Finding;

#[derive(Default)]
struct Line(Vec<String>);

impl Line {
    fn words(mut self, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0.extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    fn on(command: &str, scope: &Scope, subjects: &[impl ToString]) -> Self {
        let platforms = Vec::from_iter(scope.platforms.iter().map(Target::to_string)).join(",");
        let line = Self::default()
            .words([command, scope.channel.as_str()])
            .words(subjects.iter().map(ToString::to_string));
        line.option("--platform", Some(platforms).filter(|platforms| !platforms.is_empty()))
    }

    fn option(self, name: &str, value: Option<impl ToString>) -> Self {
        match value.map(|value| value.to_string()) {
            // The parser would take such a value for another option.
            Some(value) if value.starts_with('-') => self.words([format!("{name}={value}")]),
            Some(value) => self.words([name.to_owned(), value]),
            None => self,
        }
    }

    fn switch(self, name: &str, is_on: bool) -> Self {
        self.words(is_on.then_some(name))
    }

    fn share(self, percent: Option<Percent>, ramp: Option<&Ramp>) -> Self {
        let plain = |text: String| text.replace('%', "");
        let line = self.option("--percent", percent.map(|percent| plain(percent.to_string())));
        line.option("--ramp", ramp.map(|ramp| plain(ramp.to_string())))
    }
}

/// `None` for a request that no command line can make again, such as an import of a file.
pub(super) fn arguments(
    request: &Request,
    at: Option<Timestamp>,
    reason: Option<&str>,
) -> Option<Vec<String>> {
    let line = match request {
        Request::Promote(promote) => Line::on("promote", &promote.scope, &promote.releases)
            .option("--from", promote.from.as_ref())
            .option("--candidate", promote.candidate.as_ref())
            .share(promote.percent, promote.ramp.as_ref())
            .switch("--partial", promote.partial)
            .switch("--allow-jump", promote.allow_jump)
            .option("--skip-order", promote.skip_order.as_ref())
            .option("--accept-skew", promote.accept_skew.as_ref())
            .option("--accept-permissions", promote.accept_permissions.as_ref()),
        Request::Ship(ship) => Line::on("ship", &ship.scope, &ship.releases)
            .option("--from", ship.from.as_ref())
            .option("--candidate", ship.candidate.as_ref())
            .share(None, ship.ramp.as_ref())
            .switch("--partial", ship.partial)
            .switch("--allow-jump", ship.allow_jump)
            .option("--skip-order", ship.skip_order.as_ref())
            .option("--accept-skew", ship.accept_skew.as_ref())
            .option("--accept-permissions", ship.accept_permissions.as_ref()),
        Request::Rollout(rollout) => Line::on("rollout", &rollout.scope, &rollout.components)
            .share(rollout.percent, rollout.ramp.as_ref())
            .option("--skip-order", rollout.skip_order.as_ref())
            .option("--accept-skew", rollout.accept_skew.as_ref())
            .option("--skip-evidence", rollout.skip_evidence.as_ref()),
        Request::Resume(resume) => Line::on("resume", &resume.scope, &resume.components)
            .option("--skip-order", resume.skip_order.as_ref())
            .option("--accept-skew", resume.accept_skew.as_ref())
            .option("--skip-evidence", resume.skip_evidence.as_ref()),
        Request::Retire(retire) => {
            Line::on("retire", &retire.scope, &retire.versions).switch("--undo", retire.undo)
        }
        Request::Halt(halt) => {
            Line::on("halt", &halt.scope, &halt.components).switch("--everywhere", halt.everywhere)
        }
        Request::Rollback(rollback) => {
            Line::on("rollback", &rollback.scope, &rollback.components).option("--to", rollback.to)
        }
        Request::Apply(apply) => Line::default()
            .words(["apply"])
            .switch("--allow-removal", apply.allow_removal)
            .option("--accept-broken", apply.accept_broken.as_ref()),
        Request::Record(record) if matches!(record.finding, Some(Finding::Tested { .. })) => {
            Line::default().words(["record", "tested"]).words(&record.pair).words(["--link", "URL"])
        }
        _ => return None,
    };
    Some(line.option("--at", at).option("--reason", reason).0)
}
