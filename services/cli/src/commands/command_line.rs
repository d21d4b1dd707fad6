//! The command line.

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use flotilla_workflows::Problem;

use super::{
    amend, apply, approve, backup, cancel, candidate, channel, check, checkpoint, compare, completions,
    config, copy, demo, diff, discard, doctor, download, explain, feed, fleet, gc, halt, help, hsm, import,
    init, keys, log, login, matrix, policy, promote, proposals, publish, record, releases, repair, resolve,
    resume, retire, rollback, rollout, root, serve, ship, shipments, show, stage, status, takedown, tick,
    token, verify,
};
use crate::context::Context;
use crate::options::Global;
use crate::ui::{Done, Ui};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 the environment failed, 2 bad usage or input, 3 refused by a rule or for lack of a right, 4 waiting for approval.";

/// Ship a product made of several parts, so that the parts keep working together on every machine.
#[derive(Parser)]
#[command(name = "flotilla", version, after_help = EXIT_CODES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

/// A CI system sets a variable that nobody defined to nothing.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty =
        |arg: &clap::Arg| arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    command
        .mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg })
        .mut_subcommands(without_empty_variables)
}

#[derive(Subcommand)]
enum Command {
    /// Take a sample product through a release, a refusal and a rollback, and serve it
    Demo(demo::Args),
    /// Create flotilla.toml if it is missing, then the keys and the ledger of a new product
    Init(init::Args),
    /// Record an edit of flotilla.toml
    Apply(apply::Args),
    /// Show the recorded config
    #[command(subcommand)]
    Config(config::Command),
    /// Show, renew and sign the TUF root
    #[command(subcommand)]
    Root(root::Command),
    /// List, make, import, export and rotate signing keys
    #[command(subcommand)]
    Keys(keys::Command),
    /// Try a hardware security module, and move keys into it
    #[command(subcommand)]
    Hsm(hsm::Command),
    /// Check, sign and store a release; no client sees it yet
    Stage(Box<stage::Args>),
    /// Remove a release that was never promoted, and free its version
    Discard(discard::Args),
    /// Take over a feed that is already live, or every feed of an old host
    Import(import::Args),
    /// Ask two hosts as each kind of client, and list each difference
    Compare(compare::Args),
    /// Say what clients would do with anyone's feed; this needs no set-up
    Check(check::Args),
    /// Collect the evidence of a build's lanes, and gate it
    #[command(subcommand)]
    Candidate(candidate::Command),
    /// Take releases to all of a channel, each step when it is safe
    Ship(ship::Args),
    /// List the shipments, ramps and scheduled changes, and what each waits for
    Shipments(shipments::Args),
    /// Do the timed work that is due, once: for cron, with no admin plane
    Tick,
    /// Offer staged releases on a channel now, in one step
    Promote(promote::Args),
    /// Change how much of the fleet is offered a release that is rolling out
    Rollout(rollout::Args),
    /// Stop offering a release now, without asking
    Halt(halt::Args),
    /// Offer a halted release again, and continue its shipment
    Resume(resume::Args),
    /// Withdraw the latest promotion, and restore the set before it
    Rollback(rollback::Args),
    /// Withdraw a release from every channel, and end public access to its files
    Takedown(takedown::Args),
    /// Change a release's notes, its urgency, or which systems are offered it
    Amend(amend::Args),
    /// Create, list and delete side channels, for previews, QA, hotfixes and slow rings
    #[command(subcommand)]
    Channel(channel::Command),
    /// Declare that no supported client runs some versions any more
    Retire(retire::Args),
    /// List the changes that wait for approval, or for their time
    Proposals(proposals::Args),
    /// Read a proposal's plan, and agree to it
    Approve(approve::Args),
    /// End a proposal without carrying it out, or a shipment where it is
    Cancel(cancel::Args),
    /// Sign in to an admin plane with your company account
    Login(login::Args),
    /// End the session that login opened, on every admin plane
    Logout,
    /// Issue, list and revoke the tokens of the admin plane
    #[command(subcommand)]
    Token(token::Command),
    /// Record that two releases do, or do not, work together
    #[command(subcommand)]
    Record(record::Command),
    /// Show which versions work together
    Matrix(matrix::Args),
    /// Find the newest set that works for a client, and the order to install it in
    Resolve(resolve::Args),
    /// Show what each channel offers
    Status(status::Args),
    /// Show what installs run, and how releases fare
    Fleet(fleet::Args),
    /// Say what a client is offered, and every reason why
    Explain(explain::Args),
    /// List the releases, and where each is offered
    Releases(releases::Args),
    /// Show where two channels offer different releases
    Diff(diff::Args),
    /// Save a staged file, promoted or not
    Download(download::Args),
    /// Show one release: its files, contract and notes
    Show(show::Args),
    /// Show the ledger
    Log(log::Args),
    /// Show a feed as it was at some time, and who made it so
    Feed(feed::Args),
    /// Check a deployment, from its keys to what clients get, and say how to fix each finding
    Doctor,
    /// Check the ledger, every file and the site
    Verify(verify::Args),
    /// Mend a damaged ledger, and put back damaged files from a backup
    Repair(repair::Args),
    /// Renew what expires, and finish or repair the static site
    Publish(publish::Args),
    /// List, or delete, the files that nothing needs any more
    Gc(gc::Args),
    /// Write the config, the keys and the store to one encrypted file, or check one
    Backup(backup::Args),
    /// Bring a product back from a backup
    Restore(backup::RestoreArgs),
    /// Copy the store, or move it
    Copy(copy::Args),
    /// Print how far the ledger has come, to keep elsewhere for `verify`
    Checkpoint,
    /// Print the browser policy that installs a channel's extensions
    Policy(policy::Args),
    /// Answer polls and downloads, and with --admin-listen, the admin API
    Serve(serve::Args),
    /// Print a shell completion script
    Completions(completions::Args),
}

impl Cli {
    pub(crate) fn read() -> Result<Self, clap::Error> {
        let program = help::in_groups(without_empty_variables(Self::command()));
        Self::from_arg_matches(&program.try_get_matches()?)
    }

    fn run_words(words: Vec<String>, ui: &Ui) -> Done {
        Self::try_parse_from(words).map_err(|cause| Problem::input("usage", cause))?.run(ui)
    }

    pub(crate) fn run(self, ui: &Ui) -> Done {
        let cx = &Context::new(self.global, ui);
        match self.command {
            Command::Candidate(command) => candidate::run(cx, command),
            Command::Proposals(args) => proposals::run(cx, args),
            Command::Approve(args) => approve::run(cx, args),
            Command::Cancel(args) => cancel::run(cx, args),
            Command::Token(command) => token::run(cx, command),
            Command::Login(args) => login::run(cx, args),
            Command::Logout => login::logout(cx),
            Command::Hsm(command) => hsm::run(cx, command),
            Command::Doctor => doctor::run(cx),
            Command::Feed(args) => feed::run(cx, args),
            Command::Import(args) => import::run(cx, args),
            Command::Compare(args) => compare::run(cx, args),
            Command::Check(args) => check::run(cx, args),
            Command::Demo(args) => demo::run(cx, args, Self::run_words),
            Command::Init(args) => init::run(cx, args),
            Command::Apply(args) => apply::run(cx, args),
            Command::Keys(command) => keys::run(cx, command),
            Command::Root(command) => root::run(cx, command),
            Command::Stage(args) => stage::run(cx, *args),
            Command::Ship(args) => ship::run(cx, args),
            Command::Shipments(args) => shipments::run(cx, args),
            Command::Tick => tick::run(cx),
            Command::Promote(args) => promote::run(cx, args),
            Command::Rollout(args) => rollout::run(cx, args),
            Command::Fleet(args) => fleet::run(cx, args),
            Command::Explain(args) => explain::run(cx, args),
            Command::Halt(args) => halt::run(cx, args),
            Command::Resume(args) => resume::run(cx, args),
            Command::Rollback(args) => rollback::run(cx, args),
            Command::Discard(args) => discard::run(cx, args),
            Command::Takedown(args) => takedown::run(cx, args),
            Command::Retire(args) => retire::run(cx, args),
            Command::Record(command) => record::run(cx, command),
            Command::Matrix(args) => matrix::run(cx, args),
            Command::Resolve(args) => resolve::run(cx, args),
            Command::Status(args) => status::run(cx, args),
            Command::Amend(args) => amend::run(cx, args),
            Command::Channel(command) => channel::run(cx, command),
            Command::Releases(args) => releases::run(cx, args),
            Command::Diff(args) => diff::run(cx, args),
            Command::Download(args) => download::run(cx, args),
            Command::Show(args) => show::run(cx, args),
            Command::Log(args) => log::run(cx, args),
            Command::Verify(args) => verify::run(cx, args),
            Command::Repair(args) => repair::run(cx, args),
            Command::Publish(args) => publish::run(cx, args),
            Command::Gc(args) => gc::run(cx, args),
            Command::Backup(args) => backup::run(cx, args),
            Command::Restore(args) => backup::restore(cx, args),
            Command::Config(command) => config::run(cx, command),
            Command::Copy(args) => copy::run(cx, args),
            Command::Checkpoint => checkpoint::run(cx),
            Command::Policy(args) => policy::run(cx, args),
            Command::Serve(args) => serve::run(cx, args),
            Command::Completions(args) => completions::run(cx, args),
        }
    }
}
