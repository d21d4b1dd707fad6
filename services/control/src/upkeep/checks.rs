//! Asking the outside checks that a policy names.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use flotilla_compat::in_variable;
use flotilla_net::reason;
use flotilla_workflows::plan::{Question, Readings};
use flotilla_workflows::{Check, Config, Reading, Transit};
use jiff::{SignedDuration, Timestamp};

use crate::http::http_client;

/// How long an answer stands before its check is asked again.
const LIFE: SignedDuration = SignedDuration::from_secs(10);
const MAX_BYTES: u64 = 4 << 20;
const AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Asker {
    answers: BTreeMap<Question, (Timestamp, Check, Reading)>,
}

impl Asker {
    pub(super) fn ask(
        &mut self,
        config: &Config,
        questions: &BTreeSet<Question>,
        now: Timestamp,
    ) -> Readings {
        let check_of =
            |question: &Question| config.policy.get(&question.channel)?.checks.get(&question.check);
        self.answers.retain(|question, (at, check, _)| {
            questions.contains(question)
                && check_of(question) == Some(check)
                && now.duration_since(*at).abs() < LIFE
        });
        let unasked = questions.iter().filter(|question| !self.answers.contains_key(*question));
        let unasked = Vec::from_iter(unasked.filter_map(|question| Some((question, check_of(question)?))));
        for some in unasked.chunks(AT_ONCE) {
            std::thread::scope(|scope| {
                let asking =
                    Vec::from_iter(some.iter().map(|(question, check)| scope.spawn(|| ask(question, check))));
                for ((question, check), thread) in some.iter().zip(asking) {
                    let reading = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                    self.answers.insert((*question).clone(), (now, (*check).clone(), reading));
                }
            });
        }
        self.answers.iter().map(|(question, (.., reading))| (question.clone(), reading.clone())).collect()
    }
}

fn ask(question: &Question, check: &Check) -> Reading {
    match fetch(question, check) {
        Ok(body) => check.read(&question.channel, &question.release, &body),
        Err(why) => Reading::NoAnswer(why),
    }
}

/// What it says of a failure goes into the ledger, so that quotes neither the address nor the reply.
fn fetch(question: &Question, check: &Check) -> Result<Vec<u8>, String> {
    let url = check.address(&question.channel, &question.release).ok_or("its address is not a URL")?;
    let transit = Transit::to(&url);
    let mut request = http_client(transit).map_err(|problem| problem.message)?.get(url);
    // The config cannot name the variable, or whoever edits it could have any secret sent anywhere.
    let variable = format!("FLOTILLA_CHECK_{}_TOKEN", in_variable(&question.check));
    if let Some(token) = std::env::var(&variable).ok().filter(|token| !token.trim().is_empty()) {
        if transit == Transit::Clear {
            return Err(format!("{variable} is set, and would be sent over plain http"));
        }
        request = request.bearer_auth(token.trim());
    }
    let reply = request.send().map_err(|cause| match cause.is_timeout() {
        true => "its server takes too long".to_owned(),
        false => format!("its server cannot be reached: {}", reason(cause)),
    })?;
    if !reply.status().is_success() {
        return Err(format!("its server replies {}", reply.status()));
    }
    let mut body = Vec::new();
    reply.take(MAX_BYTES + 1).read_to_end(&mut body).map_err(|_| "the reply breaks off")?;
    if body.len() as u64 > MAX_BYTES {
        return Err(format!("the reply is over {} MiB", MAX_BYTES >> 20));
    }
    Ok(body)
}
