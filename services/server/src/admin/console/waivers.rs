//! The form fields that set a rule aside.

use flotilla_workflows::plan::Flag;
use maud::{Markup, html};

use super::parts;
use super::query::Query;

/// One of the planner's flags, as the console has it.
pub(super) struct Waiver {
    flag: Flag,
    name: &'static str,
    label: &'static str,
    takes_reason: bool,
    /// How a hint asks for it, and the words of the link that stands in for that.
    pub(super) in_hint: &'static str,
    pub(super) link: &'static str,
}

/// The other flags belong to commands that the console lacks.
pub(super) const ALL: [Waiver; 5] = [
    Waiver {
        flag: Flag::AcceptSkew,
        name: "accept_skew",
        label: "Accept the skew, because",
        takes_reason: true,
        in_hint: "add --accept-skew REASON",
        link: "accept the skew",
    },
    Waiver {
        flag: Flag::AcceptPermissions,
        name: "accept_permissions",
        label: "Accept the new permissions, because",
        takes_reason: true,
        in_hint: "add --accept-permissions REASON",
        link: "accept the permissions",
    },
    Waiver {
        flag: Flag::SkipOrder,
        name: "skip_order",
        label: "Pass over the channel before, because",
        takes_reason: true,
        in_hint: "add --skip-order REASON",
        link: "pass over the channel before",
    },
    Waiver {
        flag: Flag::Partial,
        name: "partial",
        label: "Go ahead on the platforms that have a file",
        takes_reason: false,
        in_hint: "add --partial",
        link: "leave those platforms out",
    },
    Waiver {
        flag: Flag::AllowJump,
        name: "allow_jump",
        label: "The jump in version is meant",
        takes_reason: false,
        in_hint: "add --allow-jump",
        link: "allow the jump",
    },
];

impl Waiver {
    fn field(&self, query: &Query) -> Markup {
        match self.takes_reason {
            true => parts::field(self.label, self.name, "This goes into the history", query),
            false => parts::checkbox(self.label, "", self.name, query),
        }
    }
}

/// The fields for the flags that would get past a plan's blockers.
pub(super) fn offered(flags: &[Flag], asked: &Query) -> Vec<Markup> {
    ALL.iter().filter(|waiver| flags.contains(&waiver.flag)).map(|waiver| waiver.field(asked)).collect()
}

/// Those that a request has already, so that an edit neither loses them nor carries them on unseen.
pub(super) fn given(query: &Query) -> Markup {
    let given = Vec::from_iter(ALL.iter().filter(|waiver| query.get(waiver.name).is_some()));
    html! { @if !given.is_empty() { fieldset.card {
        legend { "Rules that are set aside" }
        div.fields { @for waiver in given { (waiver.field(query)) } }
    } } }
}
