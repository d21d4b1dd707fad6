//! From a form to a plan, and from an agreed plan to an entry.

use axum::http::StatusCode;
use flotilla_control::api::{Action, Change, PlanOf};
use flotilla_workflows::plan::{
    Approve, Cancel, Halt, Promote, Resume, Retire, Rollback, Rollout, Scope, Takedown,
};
use flotilla_workflows::{Problem, Result, checked_reason};

use super::query::{Query, link};
use super::{Answer, Visit, plan};

fn reason(query: &Query, name: &str) -> Result<Option<String>> {
    query.get(name).map(checked_reason).transpose()
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let query = visit.query.clone();
    let scope =
        || Ok::<_, Problem>(Scope { channel: query.required("channel")?, platforms: query.platforms()? });
    let (accept_skew, skip_order, is_on) =
        (reason(&query, "accept_skew")?, reason(&query, "skip_order")?, |name| query.get(name).is_some());
    let (percent, ramp) = (query.parsed("percent")?, query.parsed("ramp")?);
    match query.get("action").unwrap_or_default() {
        "promote" => {
            let mut one = Promote::new(scope()?, query.parsed_all("release")?);
            (one.candidate, one.percent, one.ramp) = (query.parsed("candidate")?, percent, ramp);
            (one.accept_skew, one.skip_order, one.partial, one.allow_jump) =
                (accept_skew, skip_order, is_on("partial"), is_on("allow_jump"));
            run(visit, one)
        }
        "rollout" => {
            let mut one = Rollout::new(scope()?, query.parsed_all("component")?);
            (one.percent, one.ramp, one.accept_skew, one.skip_order) =
                (percent, ramp, accept_skew, skip_order);
            run(visit, one)
        }
        "resume" => {
            let mut one = Resume::new(scope()?, query.parsed_all("component")?);
            (one.accept_skew, one.skip_order) = (accept_skew, skip_order);
            run(visit, one)
        }
        "rollback" => {
            let mut one = Rollback::new(scope()?, query.parsed_all("component")?);
            (one.to, one.rescue) = (query.parsed("to")?, is_on("rescue"));
            run(visit, one)
        }
        "halt" => run(visit, Halt { scope: scope()?, components: query.parsed_all("component")? }),
        "takedown" => run(visit, Takedown { release: query.required("release")? }),
        "retire" => run(visit, Retire { scope: scope()?, versions: query.parsed_all("versions")? }),
        "cancel" => run(visit, Cancel { proposal: query.required("proposal")? }),
        "approve" => {
            let proposal = query.required("proposal")?;
            run(visit, Approve { proposal }).or_else(|problem| {
                // Its proposer may not approve it, but may read it and take it back.
                let open = visit.control.state().proposal(proposal)?.clone();
                if open.end.is_none() && !visit.is_post {
                    Ok(plan::unapprovable(visit, &open, &problem).into())
                } else {
                    Err(problem)
                }
            })
        }
        _ => Err(Problem::input("bad_input", "there is no such action")),
    }
}

/// A POST commits the plan whose digest it carries. Any other plan is shown instead.
fn run<A: Action>(visit: &mut Visit, request: A) -> Result<Answer> {
    let (at, mut refusal) = (visit.query.time("at")?, None);
    if visit.is_post {
        visit.author.reason = reason(&visit.query, "reason")?;
        // A halt that names its releases means the same whatever came in between, and must not wait.
        let named = visit.query.all("component");
        let is_exact_halt =
            A::NAME == "halt" && !named.is_empty() && named.iter().all(|one| one.contains('@'));
        let digest = (!is_exact_halt).then(|| visit.query.required("digest")).transpose()?;
        let done = visit.call(Change { request: request.clone(), digest, at });
        tracing::info!(
            actor = visit.author.actor,
            action = A::NAME,
            code = done.as_ref().err().map(|problem| &*problem.code),
            "console change"
        );
        match done {
            Ok(outcome) => {
                return Ok(Answer::Go(link(
                    "/entry",
                    &[
                        ("seq", &outcome.entry.unwrap_or(visit.control.state().seq())),
                        (if outcome.entry.is_some() { "done" } else { "already" }, &1),
                    ],
                )));
            }
            Err(problem)
                if problem.class == flotilla_workflows::Class::Refused && problem.code != "forbidden" =>
            {
                refusal = Some(problem)
            }
            Err(problem) => return Err(problem),
        }
    }
    let preview = visit.call(PlanOf { request, at })?;
    let is_stale = refusal.is_some() && visit.query.parsed("digest")? != Some(preview.digest);
    let mut page = plan::page(visit, A::NAME, &preview, is_stale, refusal.as_ref().filter(|_| !is_stale));
    page.status = if refusal.is_some() { StatusCode::CONFLICT } else { StatusCode::OK };
    Ok(page.into())
}
