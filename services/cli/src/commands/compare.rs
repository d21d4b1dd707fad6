use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::counted;
use flotilla_control::api::GetConfig;
use flotilla_feeds::{Answered, Difference, Question, questions};
use flotilla_workflows::plan::OldFeed;
use flotilla_workflows::{BaseUrl, Problem, Result};
use reqwest::StatusCode;
use serde_json::json;

use crate::context::Context;
use crate::host::{Answer, Asking, Host};
use crate::ui::{Done, Failed};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The host that clients poll today
    #[arg(value_name = "OLD_URL")]
    old: BaseUrl,
    /// Where Flotilla, or its site, answers
    #[arg(value_name = "NEW_URL")]
    new: BaseUrl,
    #[command(flatten)]
    asking: Asking,
}

struct Hosts<'a> {
    old: Host<'a>,
    new: Host<'a>,
    /// What the old host has answered, by path and query.
    answers: BTreeMap<(String, String), Answer>,
    /// The pairs of files that have been looked at.
    files: BTreeSet<(String, String)>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let config = cx.call(GetConfig {})?;
    if args.old == args.new {
        return Err(Problem::input("usage", "the two addresses are the same").into());
    }
    let host = |url| Host::new(url, &config.base_url, &args.asking);
    let mut hosts = Hosts {
        old: host(&args.old)?,
        new: host(&args.new)?,
        answers: BTreeMap::new(),
        files: BTreeSet::new(),
    };
    let is_asked = |question: &Question| !args.asking.skips(&question.path);

    let mut read = Vec::new();
    for question in
        questions(&config, &[])?.into_iter().filter(|question| is_asked(question) && !question.is_download())
    {
        if let Answer::Text(document) = hosts.ask_old(&question)? {
            read.push(OldFeed { url: hosts.old.address_of(&question.path), path: question.path, document });
        }
    }
    if read.is_empty() {
        let message =
            format!("{} has no feed at any path of the config, so there is nothing to compare", args.old);
        return Err(Problem::input("bad_feed", message)
            .hint("check its address, and the paths in flotilla.toml")
            .into());
    }
    let mut by_path = BTreeMap::<String, Vec<Difference>>::new();
    for question in questions(&config, &read)?.into_iter().filter(is_asked) {
        let found = hosts.compare(&question)?;
        let known = by_path.entry(question.path).or_default();
        known.extend(Vec::from_iter(found.into_iter().filter(|difference| !known.contains(difference))));
    }

    let mut differences = Vec::new();
    for (path, found) in by_path.iter().filter(|(_, found)| !found.is_empty()) {
        cx.ui.say(path);
        for Difference { client, old, new } in found {
            cx.ui.say(format!("  {client}\n    old: {old}\n    new: {new}"));
            differences.push(json!({ "path": path, "client": client, "old": old, "new": new }));
        }
    }
    let report = json!({ "paths": by_path.len(), "differences": differences });
    if !differences.is_empty() {
        let problem = Problem::refused(
            "hosts_differ",
            format!("the hosts show {}", counted(differences.len(), "difference")),
        );
        let import = ["import", "--all", "--from", &args.old.to_string(), "--fetch"].map(str::to_owned);
        return Err(Failed::with(
            problem.advise(
                "leave DNS as it is. A file that no feed names must be staged, or its path left out with --skip; for the rest, run this and read its notes",
                vec![import.into()],
            ),
            report,
        ));
    }
    cx.ui.say(format!(
        "No differences on {}. Clients were modelled, and files were compared by their length.",
        counted(by_path.len(), "path")
    ));
    Ok(report)
}

impl Hosts<'_> {
    /// An error of the old host hides what its clients get, and so ends the comparison.
    fn ask_old(&mut self, Question { path, query, .. }: &Question) -> Result<Answer> {
        let key = (path.clone(), query.clone());
        if let Some(known) = self.answers.get(&key) {
            return Ok(known.clone());
        }
        let (answer, _) = self.old.ask(path, query)?;
        if let Answer::Error(status) = answer {
            let skip = shlex::try_join(["--skip", path]).unwrap_or_default();
            return Err(Problem::environment(
                "unreachable",
                format!("{} answers {path} with {status}", self.old.url),
            )
            .hint(format!("run the command again; or if it never had anything there, add: {skip}")));
        }
        self.answers.insert(key, answer.clone());
        Ok(answer)
    }

    fn compare(&mut self, question: &Question) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        for query in question.new_queries() {
            differences = self.compare_once(question, &query)?;
            if differences.is_empty() {
                break;
            }
        }
        Ok(differences)
    }

    fn compare_once(&mut self, question: &Question, new_query: &str) -> Result<Vec<Difference>> {
        let urls = [&self.old, &self.new].map(|host| host.address_of(&question.path));
        if question.is_download() {
            return Ok(Vec::from_iter(self.compare_file(&urls[0], &urls[1])?));
        }
        let (old, (new, _)) = (self.ask_old(question)?, self.new.ask(&question.path, new_query)?);
        if let Answer::Error(status) = new {
            let old = if matches!(old, Answer::Nothing) { "404" } else { "an answer" };
            return Ok(vec![Difference {
                client: "anyone".to_owned(),
                old: old.to_owned(),
                new: status.to_string(),
            }]);
        }
        let mut found = question.compare(answered(&old, &urls[0]), answered(&new, &urls[1]));
        for (old, new) in &found.files {
            found.differences.extend(self.compare_file(old, new)?);
        }
        Ok(found.differences)
    }

    /// A file that the old host lacks too is no difference.
    fn compare_file(&mut self, old: &str, new: &str) -> Result<Option<Difference>> {
        let (old, new) = (self.old.routed(old), self.new.routed(new));
        if old == new || !self.files.insert((old.clone(), new.clone())) {
            return Ok(None);
        }
        let name = new.split('?').next().and_then(|place| place.rsplit('/').next()).unwrap_or_default();
        let before = self.old.probe(&old).map_err(|problem| problem.about(name))?;
        if before.0.is_client_error() {
            return Ok(None);
        }
        let after = self.new.probe(&new).map_err(|problem| problem.about(name))?;
        let is_same = after.0 == StatusCode::OK
            && before.0 == after.0
            && before.1.zip(after.1).is_none_or(|(old, new)| old == new);
        let shown = |(status, length): (StatusCode, Option<u64>)| match length {
            Some(length) if status == StatusCode::OK => format!("{length} bytes"),
            Some(_) | None => status.to_string(),
        };
        Ok((!is_same).then(|| Difference {
            client: format!("a download of {name:.100}"),
            old: shown(before),
            new: shown(after),
        }))
    }
}

fn answered<'a>(answer: &'a Answer, url: &'a str) -> Option<Answered<'a>> {
    match answer {
        Answer::Text(text) => Some(Answered { text, url }),
        Answer::Nothing | Answer::Error(_) => None,
    }
}
