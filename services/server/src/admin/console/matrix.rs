//! Which versions work together.

use flotilla_compat::{Name, Platform, ReleaseId, Version};
use flotilla_control::api::{GetFleet, GetMatrix};
use flotilla_workflows::fleet::Adoption;
use flotilla_workflows::{Catalogue, Grid, Problem, Result, Verdict};
use maud::{Markup, html};

use super::parts::{self, Tone};
use super::query::link;
use super::{Answer, Page, Visit};

/// A sign and a word stand beside each colour.
fn look(verdict: Verdict) -> (Tone, &'static str, &'static str, &'static str) {
    match verdict {
        Verdict::Tested => (Tone::Good, "✓", "Tested", "Somebody tested these two together."),
        Verdict::Declared => (Tone::Active, "○", "Declared", "A contract says that they fit."),
        Verdict::Incompatible => (Tone::Bad, "✕", "Breaks", "They do not work together."),
        Verdict::Unknown => (Tone::Plain, "?", "Unknown", "No contract and no test speaks of this pair."),
    }
}

fn grid(visit: &Visit, index: usize, grid: &Grid, catalogue: &Catalogue, seen: Option<&Adoption>) -> Markup {
    let count = |installs| parts::count(installs, seen.is_some_and(|seen| seen.estimated));
    let down = &grid.row_component;
    let across = &grid.column_component;
    let is_out = |name: &Name, version: &Version, platform| {
        catalogue.track(name, platform).is_some_and(|track| track.field().contains(version))
    };
    html! {
        section.card {
            h2 { (down) span.muted { " with " } (across) }
            div.scroll.bare tabindex="0" role="region" aria-label={ (down) " with " (across) } { table.matrix {
                thead { tr { td { small { (down) " ↓" br; (across) " →" } } @for version in &grid.columns { th scope="col" { (parts::version(across, version)) } } } }
                tbody { @for (r, (row, cells)) in grid.rows.iter().zip(&grid.cells).enumerate() { tr {
                    th scope="row" { (parts::version(down, row)) }
                    @for (c, (column, cell)) in grid.columns.iter().zip(cells).enumerate() {
                        @let ((tone, sign, word, meaning), id) = (look(cell.verdict), format!("cell-{index}-{r}-{c}"));
                        @let in_field = Platform::ALL.iter().any(|platform| is_out(down, row, *platform) && is_out(across, column, *platform));
                        @let installs: u64 = seen.iter().flat_map(|seen| &seen.combinations).filter(|one| one.have.get(down) == Some(row) && one.have.get(across) == Some(column)).map(|one| one.installs).sum();
                        td {
                            button.cell.(tone.class()).field[in_field] popovertarget=(id) {
                                span { span aria-hidden="true" { (sign) " " } (word) }
                                @if installs > 0 { small { (count(installs)) " installs" } } @else if in_field { small { "in the field" } }
                            }
                            div.card popover id=(id) {
                                h3 { (down) " " (row) " with " (across) " " (column) }
                                p { (parts::badge(tone, word)) " " (meaning) }
                                @if let Some(why) = &cell.why { p { code { (why) } } }
                                p.muted {
                                    @if in_field { "Both are in the field on " } @else { "They are not both in the field on " } (catalogue.channel) "."
                                    @if installs > 0 { " By their own word, " (count(installs)) " installs run this pair." }
                                }
                                div.actions {
                                    @if visit.is_manager() { a.button href=(link("/record", &[("first", &ReleaseId::new(down, row)), ("second", &ReleaseId::new(across, column))])) { "Record a finding" } }
                                    button popovertarget=(id) popovertargetaction="hide" { "Close" }
                                }
                            }
                        }
                    }
                } } }
            } }
        }
    }
}

/// With only the rows or only the columns chosen, every pair that has that component there.
fn grids(visit: &mut Visit) -> Result<Vec<Grid>> {
    let (rows, columns): (Option<Name>, Option<Name>) =
        (visit.query.parsed("rows")?, visit.query.parsed("columns")?);
    rows.iter()
        .chain(&columns)
        .try_for_each(|name| visit.control.state().config().component(name).map(drop))?;
    let limit = visit.query.parsed::<u16>("limit")?.map(|limit| limit.min(32));
    let mut matrices = |component| {
        Ok::<_, Problem>(visit.call(GetMatrix { component, limit, ..GetMatrix::default() })?.matrices)
    };
    let chosen = match (&rows, &columns) {
        (Some(rows), Some(columns)) if rows != columns => {
            return matrices(vec![rows.clone(), columns.clone()]);
        }
        (Some(chosen), _) | (None, Some(chosen)) => chosen,
        (None, None) => return matrices(Vec::new()),
    };
    let mut grids = Vec::new();
    for grid in matrices(Vec::new())? {
        let mut pair = vec![grid.row_component, grid.column_component];
        let Some(place) = pair.iter().position(|name| name == chosen) else { continue };
        pair.swap(place, if rows.is_some() { 0 } else { 1 });
        grids.extend(matrices(pair)?);
    }
    Ok(grids)
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let channel = visit.channel()?;
    let query = visit.query.clone();
    let grids = grids(visit)?;
    let seen = visit
        .call(GetFleet { channel: Some(channel.clone()) })
        .ok()
        .and_then(|mut fleet| fleet.channels.pop());
    let state = visit.control.state();
    let names = || visit.control.state().config().components.keys();
    let catalogue = state.catalogue(&channel)?;
    let body = html! {
        (parts::heading("Matrix", html! { "Which versions work together. Choose a cell to see why." }, parts::channel_tabs("/matrix", &query, &visit.tabs(&channel), &channel)))
        form.filters {
            input type="hidden" name="channel" value=(channel);
            (parts::select("Rows", "rows", Some("All"), names(), &query.all("rows")))
            (parts::select("Columns", "columns", Some("All"), names(), &query.all("columns")))
            (parts::select("Newest versions", "limit", None, [8, 16, 32], &query.all("limit")))
            button { "Show" }
        }
        p.legend {
            @for (tone, sign, word, _) in [Verdict::Tested, Verdict::Declared, Verdict::Incompatible, Verdict::Unknown].map(look) { (parts::badge(tone, format!("{sign} {word}"))) }
            span.badge.plain.field { "Outlined: in the field on " (channel) }
        }
        @if grids.iter().all(|one| one.cells.concat().is_empty()) {
            (parts::empty("Nothing is known about any pair yet", html! { "Stage a release with " code { "--requires 'NAME RANGE'" } ", or " a href="/record" { "record a test" } "." }))
        }
        div.columns.wide { @for (index, one) in grids.iter().enumerate() { (grid(visit, index, one, &catalogue, seen.as_ref())) } }
    };
    Ok(Page::new("/matrix", "Matrix", body).into())
}
