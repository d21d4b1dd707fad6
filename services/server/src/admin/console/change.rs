//! From a form to a plan, and from an agreed plan to an entry.

use axum::http::StatusCode;
use flotilla_control::api::{Action, Change, PlanOf, Rollback};
use flotilla_workflows::plan::{
    Approve, Cancel, CancelShipment, CreateChannel, DeleteChannel, Discard, Halt, Promote, Resume, Retire,
    Rollout, Scope, Ship, Takedown,
};
use flotilla_workflows::{Class, Code, Problem, Result, checked_reason};

use super::query::Query;
use super::{Answer, Handler, Visit, amend, channels, forms, pick, plan, session};

fn reason(query: &Query, name: &'static str) -> Result<Option<String>> {
    query.get(name).map(checked_reason).transpose().map_err(|problem| problem.about(name).in_field(name))
}

/// The form that asks for an action, and its path.
fn form_of(action: &str) -> Option<(&'static str, Handler)> {
    match action {
        "ship" => Some(("/ship", pick::ship)),
        "promote" => Some(("/promote", pick::promote)),
        "rollback" => Some(("/rollback", pick::rollback)),
        "rollout" => Some(("/share", forms::share)),
        "retire" => Some(("/retire", forms::retire)),
        "record" => Some(("/record", forms::record)),
        "amend" => Some(("/amend", amend::form)),
        "create-channel" => Some(("/channels", channels::list)),
        _ => None,
    }
}

/// A mistake leads back to the form, with all that was typed, and never to a plan.
pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let Some(mistake) = visit.query.mistake.clone() else { return plan_or_run(visit) };
    let (_, form) = visit.query.get("action").and_then(form_of).ok_or(mistake)?;
    form(visit)
}

fn plan_or_run(visit: &mut Visit) -> Result<Answer> {
    let query = visit.query.clone();
    let scope = || {
        Ok::<_, Problem>(Scope {
            channel: query.required("channel")?,
            platforms: query.parsed_lists("platform")?,
        })
    };
    let components = || query.parsed_lists("component");
    let is_on = |name| query.get(name).is_some();
    let accept_skew = reason(&query, "accept_skew")?;
    let skip_order = reason(&query, "skip_order")?;
    let skip_evidence = reason(&query, "skip_evidence")?;
    let percent = query.parsed("percent")?;
    let ramp = query.parsed("ramp")?;
    match query.get("action").unwrap_or_default() {
        "ship" => {
            let mut ship = Ship::new(scope()?, query.parsed_all("release")?);
            ship.from = query.parsed("from")?;
            ship.candidate = query.parsed("candidate")?;
            ship.ramp = ramp;
            ship.partial = is_on("partial");
            ship.allow_jump = is_on("allow_jump");
            ship.skip_order = skip_order;
            ship.accept_skew = accept_skew;
            ship.accept_permissions = reason(&query, "accept_permissions")?;
            run(visit, ship)
        }
        "cancel-shipment" => run(visit, CancelShipment { shipment: query.required("shipment")? }),
        "promote" => {
            let promote = Promote {
                scope: scope()?,
                releases: query.parsed_all("release")?,
                from: query.parsed("from")?,
                candidate: query.parsed("candidate")?,
                percent,
                ramp,
                partial: is_on("partial"),
                allow_jump: is_on("allow_jump"),
                skip_order,
                accept_skew,
                accept_permissions: reason(&query, "accept_permissions")?,
            };
            run(visit, promote)
        }
        "rollout" => {
            let rollout = Rollout {
                scope: scope()?,
                components: components()?,
                percent,
                ramp,
                accept_skew,
                skip_order,
                skip_evidence,
            };
            run(visit, rollout)
        }
        "resume" => run(
            visit,
            Resume { scope: scope()?, components: components()?, accept_skew, skip_order, skip_evidence },
        ),
        "rollback" => {
            let to = query.parsed("to")?;
            run(visit, Rollback { scope: scope()?, components: components()?, to, rescue: is_on("rescue") })
        }
        "halt" => {
            run(visit, Halt { scope: scope()?, components: components()?, everywhere: is_on("everywhere") })
        }
        "takedown" => run(visit, Takedown { release: query.required("release")? }),
        "amend" => run(visit, amend::asked(visit)?),
        "create-channel" => {
            let mut create = CreateChannel::new(query.required("channel")?, query.required("from")?);
            create.delay = query.parsed("delay")?;
            create.pinned = is_on("pinned");
            create.renew = is_on("renew");
            create.expires = query.time("expires")?;
            run(visit, create)
        }
        "delete-channel" => {
            run(visit, DeleteChannel { channel: query.required("channel")?, forget: is_on("forget") })
        }
        "discard" => run(visit, Discard { release: query.required("release")? }),
        "retire" => run(
            visit,
            Retire { scope: scope()?, versions: query.parsed_all("versions")?, undo: is_on("undo") },
        ),
        "cancel" => run(visit, Cancel { proposal: query.required("proposal")? }),
        "approve" => run(visit, Approve { proposal: query.required("proposal")? }),
        "record" => run(visit, forms::recorded(&query)?),
        _ => Err(Problem::input("bad_input", "there is no such action")),
    }
}

/// A POST commits the plan whose digest it carries. Any other plan is shown instead.
fn run<A: Action>(visit: &mut Visit, request: A) -> Result<Answer> {
    let (at, mut refusal) = (visit.query.time("at")?, None);
    // Notes are too long for an address, so their form is posted only to be planned.
    if visit.is_post && (A::NAME != "amend" || visit.query.get("digest").is_some()) {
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
            Ok(outcome) if outcome.shipment.is_some() => return Ok(Answer::Go("/shipments".to_owned())),
            Ok(outcome) => {
                let mut entry = Query::default()
                    .with("seq", outcome.entry.unwrap_or(visit.control.state().seq()))
                    .with(if outcome.entry.is_some() { "done" } else { "already" }, 1);
                if visit.query.get("back").is_some() {
                    entry = entry.with("back", session::way_back(&visit.query));
                }
                return Ok(Answer::Go(entry.at("/entry")));
            }
            Err(problem) if problem.class == Class::Refused && !problem.is(Code::Forbidden) => {
                refusal = Some(problem)
            }
            Err(problem) => return Err(problem),
        }
    }
    let preview = visit.call(PlanOf { request, at })?;
    let is_stale = refusal.is_some() && visit.query.parsed("digest")? != Some(preview.digest);
    let form = form_of(A::NAME).map(|(path, _)| path);
    let mut page =
        plan::page(visit, (A::NAME, form), &preview, is_stale, refusal.as_ref().filter(|_| !is_stale));
    page.status = if refusal.is_some() { StatusCode::CONFLICT } else { StatusCode::OK };
    Ok(page.into())
}
