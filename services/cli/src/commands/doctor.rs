use flotilla_compat::counted;
use flotilla_control::api::Doctor;
use flotilla_control::{Severity, check_deployment};
use flotilla_workflows::Problem;

use crate::context::Context;
use crate::time::CLOCK;
use crate::ui::{Done, Failed, document};

pub(crate) fn run(cx: &Context) -> Done {
    let checkup = match cx.remote()? {
        Some(remote) => remote.call(&Doctor {})?,
        // Not through an opened store: that it does not open is a finding.
        None => check_deployment(&cx.settings()?, CLOCK),
    };
    for finding in &checkup.findings {
        cx.ui.say(format!("{:8} {:10} {}", finding.severity, finding.check, finding.message));
        if let Some(fix) = &finding.fix {
            cx.ui.say(format!("{:19} fix: {fix}", ""));
        }
    }
    let found = format!(
        "{} and {}",
        counted(checkup.count(Severity::Fault), "fault"),
        counted(checkup.count(Severity::Warning), "warning")
    );
    if checkup.count(Severity::Fault) > 0 {
        let problem = Problem::environment("doctor_failed", format!("the deployment has {found}"));
        return Err(Failed::with(problem, document(&checkup)?));
    }
    cx.ui.say(format!("\nFound {found}."));
    document(checkup)
}
