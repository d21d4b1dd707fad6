//! Failures of a request to the host, by whether trying again may help.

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

/// Gives the innermost cause, which is the one that says what happened.
pub(crate) fn unreachable(url: &str, error: &dyn std::error::Error) -> Problem {
    let cause = std::iter::successors(Some(error), |cause| cause.source()).last().unwrap_or(error);
    Problem::environment(Code::Unreachable, format!("cannot fetch {url}: {cause}"))
}
