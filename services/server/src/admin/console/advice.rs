//! The commands in a hint, as links to their plans.

use flotilla_compat::{ChannelName, Name};
use flotilla_workflows::{TeamRole, commands_ending};
use maud::{Markup, html};

use super::query::Query;
use super::{Visit, waivers};

const SWITCHES: [&str; 9] =
    ["partial", "allow-jump", "undo", "everywhere", "rescue", "forget", "renew", "pinned", "yes"];

/// A command line, as the fields of the form that asks for the same.
struct Command {
    /// What is not an option.
    subjects: Vec<String>,
    options: Query,
    /// The options whose value a person is to fill in.
    blanks: Vec<String>,
}

fn is_placeholder(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_uppercase())
        && word.chars().all(|c| c.is_ascii_uppercase() || c == '@')
}

impl Command {
    /// `None` where the words are a pattern, or run on into a sentence.
    fn read(words: Vec<String>) -> Option<Self> {
        let mut command = Self { subjects: Vec::new(), options: Query::default(), blanks: Vec::new() };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let Some(option) = word.strip_prefix("--") else {
                if is_placeholder(&word) || word.ends_with([';', ',', ')', '`']) {
                    return None;
                }
                command.subjects.push(word);
                continue;
            };
            let (name, value) = match option.split_once('=') {
                Some((name, value)) => (name, value.to_owned()),
                None if SWITCHES.contains(&option) => (option, "on".to_owned()),
                None => (option, words.next()?),
            };
            match ["REASON", "URL", "TEXT"].contains(&value.as_str()) {
                true => command.blanks.push(name.to_owned()),
                false => command.options = command.options.with(&name.replace('-', "_"), value),
            }
        }
        Some(command)
    }

    /// The page that does the same, and its query. `None` for what only the command line does.
    fn page(&self) -> Option<(&'static str, Query)> {
        let with = |fields: &[(&str, &str)], name: &str, rest: &[&str]| {
            let fields = fields.iter().copied().chain(rest.iter().map(|value| (name, *value)));
            fields.fold(self.options.clone(), |query, (name, value)| query.with(name, value))
        };
        let plan = |action, name, subject| ("/plan", with(&[("action", action)], name, &[subject]));
        let on = |action, channel, name, rest| with(&[("action", action), ("channel", channel)], name, rest);
        let subjects = Vec::from_iter(self.subjects.iter().map(String::as_str));
        Some(match subjects[..] {
            [action @ ("promote" | "ship"), channel, ref rest @ ..] => {
                ("/plan", on(action, channel, "release", rest))
            }
            ["rollout", channel, ref rest @ ..] if self.blanks == ["skip-evidence"] => {
                ("/share", on("rollout", channel, "component", rest))
            }
            [action @ ("rollout" | "resume" | "halt" | "rollback"), channel, ref rest @ ..] => {
                ("/plan", on(action, channel, "component", rest))
            }
            ["retire", channel, ref rest @ ..] => ("/plan", on("retire", channel, "versions", rest)),
            [action @ ("discard" | "takedown"), release] => plan(action, "release", release),
            ["cancel", id] if id.starts_with('s') => plan("cancel-shipment", "shipment", id),
            ["cancel", id] => plan("cancel", "proposal", id),
            ["channel", "create", name] => plan("create-channel", "channel", name),
            ["channel", "delete", name] => plan("delete-channel", "channel", name),
            ["record", finding, first, second] => {
                ("/record", with(&[("finding", finding), ("first", first)], "second", &[second]))
            }
            ["amend", release] => ("/amend", with(&[], "release", &[release])),
            ["approve", id] => ("/proposal", with(&[], "id", &[id])),
            ["candidate", "gate", id] => ("/candidate", with(&[], "id", &[id])),
            _ => return None,
        })
    }

    /// `is_allowed` says whether the reader may run what a query asks for.
    fn button(&self, back: Option<&str>, is_allowed: &dyn Fn(&Query) -> bool) -> Option<Markup> {
        let (path, query) = self.page()?;
        // A plan that still lacks a reason opens at the field for it.
        let place = if path == "/plan" && !self.blanks.is_empty() { "#go-ahead" } else { "" };
        let query = back.into_iter().fold(query, |query, back| query.with("back", back));
        let shown = self.options.pairs.iter().filter(|(name, _)| !["reason", "yes"].contains(&name.as_str()));
        let options = shown.map(|(name, value)| {
            format!("{} {value}", name.replace('_', " ")).trim_end_matches(" on").to_owned()
        });
        let options = Vec::from_iter(
            options.chain(self.blanks.iter().map(|name| format!("{}…", name.replace('-', " ")))),
        );
        let words = match &self.subjects[..] {
            [action, channel, rest @ ..] if query.get("channel") == Some(channel) && !rest.is_empty() => {
                format!("{action} {} on {channel}", rest.join(", "))
            }
            all => all.join(" "),
        };
        let words = if options.is_empty() { words } else { format!("{words} ({})", options.join(", ")) };
        Some(match is_allowed(&query) {
            true => html! { a.button.advice href={ (query.at(path)) (place) } { (words) } },
            false => html! { a href=(query.at(path)) { (words) } ", which takes rights that you lack" },
        })
    }
}

/// Whether the visitor's role and scope cover the channel and the components that a query names.
fn is_allowed(visit: &Visit, query: &Query) -> bool {
    let role = match (query.get("action"), query.get("finding")) {
        (Some("halt"), _) => TeamRole::Responder,
        (_, Some("tested")) => TeamRole::Stager,
        // Anyone may read a proposal or a candidate.
        _ if query.get("id").is_some() => TeamRole::Viewer,
        _ => TeamRole::Manager,
    };
    // A side channel that is yet to be made is within the scope of its parent.
    let is_new = query.get("action") == Some("create-channel");
    let channel: Option<ChannelName> = query.parsed(if is_new { "from" } else { "channel" }).ok().flatten();
    let named = ["release", "component", "versions"].into_iter().flat_map(|field| query.all(field));
    let mut components = named.filter_map(|text| text.split(['@', ' ']).next()?.parse::<Name>().ok());
    visit.has_role(role, channel.as_ref(), None)
        && components.all(|component| visit.has_role(role, channel.as_ref(), Some(&component)))
}

/// On a plan, a flag that sets a rule aside leads to its field.
fn with_flags(text: &str, is_on_plan: bool) -> Markup {
    let found =
        waivers::ALL.iter().filter_map(|waiver| Some((text.split_once(waiver.in_hint)?, waiver.link)));
    match found.min_by_key(|((before, _), _)| before.len()).filter(|_| is_on_plan) {
        Some(((before, after), words)) => {
            html! { (before) a href="#go-ahead" { (words) } (with_flags(after, true)) }
        }
        None => html! { (text) },
    }
}

/// Each line that ends in a command which the console has ends in a button instead.
/// Once that is carried out, the console offers the way `back`.
pub(super) fn with_buttons(visit: &Visit, text: &str, back: Option<&str>) -> Markup {
    sentences(text, back, &|query| is_allowed(visit, query))
}

fn sentences(text: &str, back: Option<&str>, is_allowed: &dyn Fn(&Query) -> bool) -> Markup {
    let is_on_plan = back.is_some();
    let button = |words| Command::read(words)?.button(back, is_allowed);
    html! { @for line in text.lines() { span.sentence {
        @match commands_ending(line).find_map(|(lead, words)| Some((lead, button(words)?))) {
            Some((lead, button)) => { (with_flags(lead, is_on_plan)) (button) }
            None => (with_flags(line, is_on_plan)),
        }
    } } }
}

#[cfg(test)]
mod tests {
    use super::sentences;

    fn link(hint: &str) -> Option<String> {
        let html = sentences(hint, None, &|_| true).into_string().replace("&amp;", "&");
        Some(html.split_once("href=\"")?.1.split('"').next()?.to_owned())
    }

    #[test]
    fn a_command_leads_to_its_plan_or_to_the_form_for_what_it_lacks() {
        for (command, place) in [
            ("retire beta 'a <2' --undo", "/plan?undo=on&action=retire&channel=beta&versions=a+%3C2"),
            ("ship beta a@1 --accept-skew REASON", "/plan?action=ship&channel=beta&release=a%401#go-ahead"),
            ("halt beta --reason=-x", "/plan?reason=-x&action=halt&channel=beta"),
            ("record tested a@1 b@2 --link URL", "/record?finding=tested&first=a%401&second=b%402"),
            ("rollout beta a --skip-evidence REASON", "/share?action=rollout&channel=beta&component=a"),
            ("cancel s12", "/plan?action=cancel-shipment&shipment=s12"),
        ] {
            assert_eq!(link(&format!("run: flotilla {command}")).as_deref(), Some(place));
        }
    }

    #[test]
    fn a_flag_on_a_plan_leads_to_its_field() {
        let html = sentences("wait, or add --accept-skew REASON", Some("/plan"), &|_| true).into_string();
        assert!(html.contains("wait, or <a href=\"#go-ahead\">accept the skew</a>"), "{html}");
    }

    #[test]
    fn patterns_sentences_and_other_commands_stay_text() {
        for command in
            ["promote CHANNEL a@1", "halt beta; or wait", "channel create --help", "repair", "halt 'beta"]
        {
            assert_eq!(link(&format!("run: flotilla {command}")), None, "{command}");
        }
    }
}
