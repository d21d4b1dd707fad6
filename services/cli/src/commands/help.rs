//! The commands in groups, each with an example.

use clap::Command;

/// Each example starts with the name of its command.
const GROUPS: [(&str, &[&str]); 7] = [
    (
        "Everyday",
        &[
            "status stable",
            "stage app@1.1.0 --file dist/",
            "ship stable app@1.1.0",
            "shipments",
            "halt stable app",
            "rollback stable app",
            "approve p12",
        ],
    ),
    (
        "Getting started",
        &[
            "demo",
            "init --base-url https://updates.example.com",
            "apply",
            "serve --admin-listen 127.0.0.1:8081",
            "import --all --from https://updates.example.com",
            "check https://example.com/appcast.xml",
            "compare https://old.example.com https://new.example.com",
            "policy stable",
            "completions bash",
        ],
    ),
    (
        "Releasing by hand",
        &[
            "promote stable app@1.1.0 --percent 10",
            "rollout stable app --percent 50",
            "resume stable app",
            "amend app@1.1.0 --notes notes.md",
            "retire stable 'server <1.5'",
            "takedown app@1.1.0 --reason 'It holds a secret'",
            "discard app@1.1.0",
            "channel create qa --from stable",
            "candidate list",
            "record tested app@1.1.0 server@2.0.0 --link https://ci.example.com/1",
        ],
    ),
    (
        "Looking around",
        &[
            "releases app",
            "show app@1.1.0",
            "diff alpha stable",
            "fleet stable",
            "explain --platform macos-arm64 --have app@1.0.0",
            "matrix app server",
            "resolve stable --platform linux-x64",
            "log --action halt",
            "feed /feeds/stable/update-manifest.xml --at 3h",
            "download app@1.1.0",
            "config show",
        ],
    ),
    (
        "Working as a team",
        &[
            "proposals",
            "cancel p12",
            "token create ci --role stager",
            "login --server https://admin.example.com",
            "logout --server https://admin.example.com",
        ],
    ),
    ("Keys", &["keys list", "root show", "hsm check"]),
    (
        "Upkeep",
        &[
            "doctor",
            "tick",
            "publish",
            "backup product.backup",
            "restore product.backup",
            "verify",
            "repair",
            "checkpoint",
            "copy --to s3://bucket/store",
            "gc",
        ],
    ),
];

fn name_in(example: &str) -> &str {
    example.split(' ').next().unwrap_or_default()
}

/// The first group also shows its examples.
fn list(program: &Command) -> String {
    let heading = *program.get_styles().get_header();
    let mut text = String::new();
    for (rank, (title, examples)) in GROUPS.iter().enumerate() {
        text += &format!("{heading}{title}:{heading:#}\n");
        for example in *examples {
            let name = name_in(example);
            let about = program.find_subcommand(name).and_then(Command::get_about);
            text += &format!("  {name:<13}{}\n", about.map(ToString::to_string).unwrap_or_default());
            if rank == 0 {
                text += &format!("{:17}flotilla {example}\n", "");
            }
        }
        text += "\n";
    }
    text + "For a command's options and an example, run: flotilla COMMAND --help\n"
}

pub(super) fn in_groups(mut program: Command) -> Command {
    for example in GROUPS.iter().flat_map(|(_, examples)| *examples) {
        let text = format!("Example:\n  flotilla {example}");
        program = program.mut_subcommand(name_in(example), |command| command.after_help(text));
    }
    let heading = *program.get_styles().get_header();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}",
        list(&program)
    );
    program.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::command_line::Cli;

    #[test]
    fn every_command_is_in_one_group_with_an_example_that_parses() {
        let examples = Vec::from_iter(GROUPS.iter().flat_map(|(_, examples)| *examples));
        let program = Cli::command();
        let mut grouped = Vec::from_iter(examples.iter().map(|example| name_in(example)));
        let mut all = Vec::from_iter(program.get_subcommands().map(Command::get_name));
        grouped.sort();
        all.sort();
        assert_eq!(grouped, all);
        for example in examples {
            let words = shlex::split(&format!("flotilla {example}")).unwrap();
            program.clone().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}
