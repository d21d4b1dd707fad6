//! Failures of a request to the host, by whether trying again may help.

use flotilla_net::{certificate_hint, innermost_cause};
use flotilla_workflows::{Code, Problem};

pub(crate) enum Failure {
    Passing(Problem),
    Lasting(Problem),
}

impl Failure {
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Passing(_))
    }

    pub(crate) fn into_problem(self) -> Problem {
        let (Self::Passing(problem) | Self::Lasting(problem)) = self;
        problem
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Lasting(problem)
    }
}

pub(crate) fn unreachable(url: &str, error: &(dyn std::error::Error + 'static)) -> Problem {
    let message = format!("cannot fetch {url}: {}", innermost_cause(error));
    Problem { hint: certificate_hint(error), ..Problem::environment(Code::Unreachable, message) }
}
