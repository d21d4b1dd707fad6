//! Which releases of two components work together.

use std::collections::BTreeSet;

use flotilla_compat::{CHROMIUM, ChannelName, Constraint, Name, Part, Platform, Rule, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::State;
use crate::problem::{Problem, Result};
use crate::release::Finding;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Tested,
    /// A contract says that they fit.
    Declared,
    Incompatible,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    pub verdict: Verdict,
    /// The term, the link or the recorded reason behind the verdict.
    pub why: Option<String>,
}

/// `cells[r][c]` is for `rows[r]` with `columns[c]`. Both are newest first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Grid {
    pub row_component: Name,
    pub column_component: Name,
    pub rows: Vec<Version>,
    pub columns: Vec<Version>,
    pub cells: Vec<Vec<Cell>>,
}

impl State {
    /// Whether no release of another component could ever answer to `name`.
    fn is_sole_supplier(&self, component: &Name, name: &Name) -> bool {
        component == name
            || self.providers.get(name).is_some_and(|all| all.len() == 1 && all.contains(component))
    }

    /// A term of `holder` that `other` breaks, whatever else runs beside them.
    pub(crate) fn term_against(&self, holder: Part, other: Part) -> Option<String> {
        let fails = |required: &&Constraint| {
            let is_silent = required.name.as_str() == CHROMIUM && other.supplies(&required.name).is_none();
            !other.satisfies(required) && !is_silent && self.is_sole_supplier(other.name, &required.name)
        };
        let unmet = holder.contract.requires.iter().find(fails).cloned().map(Rule::Requires);
        let conflict =
            || holder.contract.conflicts.iter().find(|c| other.falls_under(c)).cloned().map(Rule::Conflicts);
        unmet.or_else(conflict).map(|rule| format!("{} {rule}", holder.id()))
    }

    fn cell(&self, a: Part, b: Part) -> Cell {
        let term_for = |holder: Part, other: Part| {
            let met = holder.contract.requires.iter().find(|required| other.satisfies(required));
            let bundled = holder.contract.bundles.get(other.name).filter(|version| *version == other.version);
            met.map(|required| format!("{} needs {required}", holder.id()))
                .or(bundled.map(|_| format!("{} bundles it", holder.id())))
        };
        let against = self.term_against(a, b).or_else(|| self.term_against(b, a));
        let (verdict, why) = match (self.pair_results.finding(&a.id(), &b.id()), against) {
            (Some(Finding::Bad { why }), _) | (_, Some(why)) => (Verdict::Incompatible, Some(why)),
            (Some(Finding::Tested { link }), None) => (Verdict::Tested, Some(link)),
            (None, None) => term_for(a, b)
                .or_else(|| term_for(b, a))
                .map_or((Verdict::Unknown, None), |why| (Verdict::Declared, Some(why))),
        };
        Cell { verdict, why }
    }

    /// The matrix of two components, or of every two that something is known about.
    ///
    /// With a channel it shows the versions in the field there, and otherwise all that are staged.
    /// Each side has at most the newest `limit`.
    pub fn matrix(
        &self,
        pair: Option<&[Name; 2]>,
        channel: Option<&ChannelName>,
        platform: Option<Platform>,
        limit: usize,
    ) -> Result<Vec<Grid>> {
        let config = self.config();
        channel.map(|channel| self.check_channel(channel)).transpose()?;
        let side = |name: &Name| -> Vec<Part> {
            let platforms = platform.as_ref().map_or(Platform::ALL, std::slice::from_ref);
            let field: Option<BTreeSet<&Version>> = channel.map(|channel| {
                platforms
                    .iter()
                    .filter_map(|p| self.track(channel, name, *p))
                    .flat_map(|track| track.field())
                    .collect()
            });
            let shown = self.releases(name).rev().filter(|release| match &field {
                Some(field) => field.contains(&release.id.version),
                None => platforms.iter().any(|p| release.payload(*p).is_some()),
            });
            shown.take(limit).map(|release| release.part()).collect()
        };
        let grid = |a: &Name, b: &Name| {
            let rows = side(a);
            let columns = side(b);
            let versions = |parts: &[Part]| parts.iter().map(|part| part.version.clone()).collect();
            let cells = rows
                .iter()
                .map(|row| columns.iter().map(|column| self.cell(*row, *column)).collect())
                .collect();
            Grid {
                row_component: a.clone(),
                column_component: b.clone(),
                rows: versions(&rows),
                columns: versions(&columns),
                cells,
            }
        };
        if let Some([a, b]) = pair {
            config.component(a).and(config.component(b))?;
            return if a == b {
                Err(Problem::input("bad_input", "name two different components"))
            } else {
                Ok(vec![grid(a, b)])
            };
        }
        let names = || config.components.keys();
        let grids = names()
            .flat_map(|a| names().filter(move |b| a < *b).map(move |b| (a, b)))
            .map(|(a, b)| grid(a, b));
        Ok(grids
            .filter(|grid| grid.cells.iter().flatten().any(|cell| cell.verdict != Verdict::Unknown))
            .collect())
    }
}
