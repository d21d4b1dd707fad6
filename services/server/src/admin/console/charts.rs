//! Charts as plain SVG. Every figure is in the text beside them too.

use jiff::Timestamp;
use maud::{Markup, html};

use super::parts::{Tone, time};
use super::timeline::Step;

fn percent(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction.clamp(0.0, 1.0))
}

/// `mark` is a line across it, such as a limit.
pub(super) fn bar(tone: Tone, fraction: f64, mark: Option<f64>) -> Markup {
    html! {
        svg.bar.(tone.class()) aria-hidden="true" {
            rect.track width="100%" height="100%" rx="4" {}
            rect.fill width=(percent(fraction)) height="100%" rx="4" {}
            @if let Some(mark) = mark { line x1=(percent(mark)) x2=(percent(mark)) y1="-3" y2="130%" {} }
        }
    }
}

pub(super) struct Line {
    pub(super) name: String,
    pub(super) points: Vec<(Timestamp, f64)>,
}

/// Lines from zero to `top`, over the time that they cover, with a mark for each step taken then.
pub(super) fn over_time(what: &str, lines: &[Line], (top, top_label): (f64, &str), steps: &[Step]) -> Markup {
    let times = || lines.iter().flat_map(|line| &line.points).map(|(at, _)| *at);
    let (Some(start), Some(end)) = (times().min(), times().max()) else { return html! {} };
    let across = |at: Timestamp| {
        (at.as_second() - start.as_second()) as f64 / (end.as_second() - start.as_second()).max(1) as f64
    };
    let place = |(at, value): &(Timestamp, f64)| {
        format!("{:.1},{:.1} ", 100.0 * across(*at), 99.0 - 97.0 * value / top.max(f64::MIN_POSITIVE))
    };
    html! {
        figure.trend {
            figcaption.row { span { (what) } small { "0 to " (top_label) } }
            svg role="img" aria-label={ (what) ", from 0 to " (top_label) } {
                @for (rank, step) in steps.iter().enumerate() { g.mark.(step.tone.class()) {
                    @let x = across(step.entry.at);
                    line x1=(percent(x)) x2=(percent(x)) y1="0" y2="100%" {}
                    text x=(percent(x)) y=(12 + 13 * (rank % 3)) dx=(if x > 0.5 { -4 } else { 4 }) text-anchor=(if x > 0.5 { "end" } else { "start" }) { (step.label) @if step.restarts { " ↻" } }
                } }
                svg viewBox="0 0 100 100" preserveAspectRatio="none" { @for (rank, line) in lines.iter().enumerate() {
                    polyline.{ "line-" (rank) } points=(String::from_iter(line.points.iter().map(place))) vector-effect="non-scaling-stroke" {}
                } }
            }
            div.axis { (time(start)) span { "now" } }
            div.legend { @for (rank, line) in lines.iter().enumerate() { small { svg.key aria-hidden="true" { line.{ "line-" (rank) } x2="100%" y1="50%" y2="50%" {} } (line.name) } } }
        }
    }
}
