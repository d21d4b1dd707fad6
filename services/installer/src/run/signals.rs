//! The signals that `run` is sent, and what they do to its program.

#[cfg(unix)]
pub(super) use unix::{Signal, Signals};
#[cfg(windows)]
pub(super) use windows::{Signal, Signals};

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;
    use std::task::{Context, Poll};

    use rustix::process::Signal as Number;
    use tokio::signal::unix::{SignalKind, signal};

    use crate::child::Child;

    const STOPS: [Number; 3] = [Number::TERM, Number::INT, Number::QUIT];
    const OTHERS: [Number; 3] = [Number::HUP, Number::USR1, Number::USR2];

    #[derive(Debug, Clone, Copy)]
    pub(crate) struct Signal(Number);

    impl Signal {
        /// How a program is asked to make way for another set.
        pub(crate) const MAKE_WAY: Option<Self> = Some(Self(Number::TERM));

        pub(crate) fn is_stop(self) -> bool {
            STOPS.contains(&self.0)
        }

        /// A stop goes to the whole group, as a script that starts a server does not pass it on.
        pub(crate) fn forward(self, child: &Child) {
            if self.is_stop() { child.signal_all(self.0) } else { child.signal(self.0) }
        }

        pub(crate) fn has_caused(self, status: ExitStatus) -> bool {
            status.signal() == Some(self.0.as_raw())
        }

        /// As a shell gives it.
        pub(crate) fn exit_code(status: ExitStatus) -> i32 {
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
        }
    }

    pub(crate) struct Signals(Vec<(Signal, tokio::signal::unix::Signal)>);

    impl Signals {
        pub(crate) fn listen() -> io::Result<Self> {
            let listen =
                |number: &Number| Ok((Signal(*number), signal(SignalKind::from_raw(number.as_raw()))?));
            STOPS.iter().chain(&OTHERS).map(listen).collect::<io::Result<_>>().map(Self)
        }

        pub(crate) fn poll(&mut self, context: &mut Context) -> Poll<Signal> {
            for (signal, listener) in &mut self.0 {
                if listener.poll_recv(context).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        }
    }
}

#[cfg(windows)]
mod windows {
    use std::io;
    use std::process::ExitStatus;
    use std::task::{Context, Poll};

    use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

    use crate::child::Child;

    /// Ctrl-C, Ctrl-Break, or the closing of the console.
    #[derive(Debug, Clone, Copy)]
    pub(crate) struct Signal;

    impl Signal {
        /// Windows has no way to ask just one program of a console to end.
        pub(crate) const MAKE_WAY: Option<Self> = None;

        pub(crate) fn is_stop(self) -> bool {
            true
        }

        /// The console has already sent it to the program.
        pub(crate) fn forward(self, _: &Child) {}

        pub(crate) fn has_caused(self, _: ExitStatus) -> bool {
            true
        }

        pub(crate) fn exit_code(status: ExitStatus) -> i32 {
            status.code().unwrap_or(1)
        }
    }

    pub(crate) struct Signals(CtrlC, CtrlBreak, CtrlClose);

    impl Signals {
        pub(crate) fn listen() -> io::Result<Self> {
            Ok(Self(ctrl_c()?, ctrl_break()?, ctrl_close()?))
        }

        pub(crate) fn poll(&mut self, context: &mut Context) -> Poll<Signal> {
            let polls = [self.0.poll_recv(context), self.1.poll_recv(context), self.2.poll_recv(context)];
            if polls.iter().any(Poll::is_ready) { Poll::Ready(Signal) } else { Poll::Pending }
        }
    }
}
