//! Charts as plain SVG. Every figure is in the text beside them too.

use flotilla_workflows::fleet::Reach;
use maud::{Markup, html};

use super::parts::{Tone, number, time};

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

pub(super) fn reach(points: &[Reach]) -> Markup {
    let (Some(first), Some(last)) = (points.first(), points.last()) else { return html! {} };
    let place = |(index, point): (usize, &Reach)| {
        format!(
            "{:.1},{:.1} ",
            100.0 * index as f64 / (points.len().max(2) - 1) as f64,
            100.0 - 96.0 * point.installs as f64 / last.installs.max(1) as f64
        )
    };
    let line: String = points.iter().enumerate().map(place).collect();
    html! {
        figure.trend {
            figcaption { strong { (number(last.installs)) } " installs reached" }
            svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label={ "From " (first.installs) " to " (last.installs) " installs" } {
                polygon points={ (line) "100,100 0,100" } {}
                polyline points=(line) vector-effect="non-scaling-stroke" {}
            }
            div.axis { (time(first.at)) span { "now" } }
        }
    }
}
