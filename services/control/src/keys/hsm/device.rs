//! The one connection that a process has to its device.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard, TryLockError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use cryptoki::context::{CInitializeArgs, CInitializeFlags, Pkcs11};
use cryptoki::error::RvError;
use cryptoki::mechanism::MechanismType;
use cryptoki::session::{Session, UserType};
use cryptoki::slot::Slot;
use cryptoki::types::AuthPin;
use flotilla_compat::listed;
use flotilla_signing::{Digest, Error};
use zeroize::Zeroizing;

use super::settings::{HsmSettings, KeyUse};
use crate::text::read_text;

const PIN_VARIABLE: &str = "FLOTILLA_HSM_PIN";
const PIN_HINT: &str =
    "put the right PIN in FLOTILLA_HSM_PIN, or in the file that pin_file names under [hsm]";
const MAX_PIN_BYTES: u64 = 4096;
/// For a call that hands the device little.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

// PKCS #11 keeps its state, and who is logged in, for the whole process.
static CONNECTION: RwLock<Option<Connection>> = RwLock::new(None);
/// A device locks after a few wrong PINs, so a timer must never try one twice.
static REFUSED_PIN: Mutex<Option<Digest>> = Mutex::new(None);
/// A short call that was given up on. It cannot be cancelled, so no other is made until it ends.
static OVERDUE: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

fn pin_in_variable() -> Option<String> {
    std::env::var(PIN_VARIABLE).ok().filter(|pin| !pin.is_empty())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It never queues for the lock, since a halt would then wait behind the signing of a large file.
fn once_unused() -> Option<RwLockWriteGuard<'static, Option<Connection>>> {
    (0..100).find_map(|_| match CONNECTION.try_write() {
        Ok(slot) => Some(slot),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => {
            std::thread::sleep(Duration::from_millis(10));
            None
        }
    })
}

struct Connection {
    library: Pkcs11,
    slot: Slot,
    /// The login lasts for as long as some session is open.
    login: Mutex<Option<Session>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Hsm(Arc<HsmSettings>);

impl Hsm {
    pub(crate) fn new(settings: HsmSettings) -> Self {
        Self(Arc::new(settings))
    }

    pub(crate) fn token(&self) -> &str {
        &self.0.token
    }

    #[cfg(unix)]
    pub(crate) fn pin_file(&self) -> Option<&std::path::Path> {
        self.0.pin_file.as_deref()
    }

    /// Whether the config puts such keys in the device.
    pub(crate) fn is_for(&self, purpose: KeyUse) -> bool {
        self.0.keys.contains(&purpose)
    }

    pub(super) fn fault(&self, what: impl std::fmt::Display, hint: &str) -> Error {
        Error::Device { message: format!("the HSM {:?} {what}", self.0.token), hint: hint.to_owned() }
    }

    /// For `map_err`.
    pub(super) fn failed(&self, cause: cryptoki::error::Error) -> Error {
        let what = match cause {
            cryptoki::error::Error::Pkcs11(RvError::KeyHandleInvalid, _) => {
                let hint = "name the token that holds it under [hsm], or restore it from the device's backup";
                return self.fault("lacks a key that the key folder names", hint);
            }
            // The library's own words for these run to a paragraph.
            cryptoki::error::Error::Pkcs11(code, function) => format!("answered {code:?} to {function:?}"),
            other => format!("failed: {other}"),
        };
        self.fault(what, "check the device, and then run: flotilla hsm check")
    }

    fn connect(&self) -> Result<Connection, Error> {
        let library = Pkcs11::new(&self.0.module).map_err(|cause| {
            let hint = "set module under [hsm] to the path of its maker's PKCS #11 library";
            self.fault(format!("has no module that loads: {cause}"), hint)
        })?;
        library
            .initialize(CInitializeArgs::new(CInitializeFlags::OS_LOCKING_OK))
            .map_err(|cause| self.failed(cause))?;
        match self.find_slot(&library) {
            Ok(slot) => Ok(Connection { library, slot, login: Mutex::new(None) }),
            Err(fault) => {
                drop(library.finalize());
                Err(fault)
            }
        }
    }

    fn find_slot(&self, library: &Pkcs11) -> Result<Slot, Error> {
        let mut others = Vec::new();
        for slot in library.get_slots_with_initialized_token().map_err(|cause| self.failed(cause))? {
            let token = library.get_token_info(slot).map_err(|cause| self.failed(cause))?;
            if token.label() == self.0.token {
                return Ok(slot);
            }
            others.push(format!("{:?}", token.label()));
        }
        let found = if others.is_empty() { "no token".to_owned() } else { listed(others) };
        let hint = "connect the device, or correct token under [hsm]";
        Err(self.fault(format!("is not there: its module finds {found}"), hint))
    }

    fn pin(&self) -> Result<Zeroizing<String>, Error> {
        let text = match (pin_in_variable(), &self.0.pin_file) {
            (Some(pin), _) => pin,
            (None, Some(file)) => read_text(file, MAX_PIN_BYTES)
                .map_err(|cause| self.fault(format!("needs its PIN: {cause}"), PIN_HINT))?,
            (None, None) => String::new(),
        };
        let pin = Zeroizing::new(Zeroizing::new(text).trim_end_matches(['\r', '\n']).to_owned());
        if pin.is_empty() {
            return Err(self.fault("needs its PIN, and none is given", PIN_HINT));
        }
        if *locked(&REFUSED_PIN) == Some(Digest::of(pin.as_bytes())) {
            return Err(self.wrong_pin());
        }
        Ok(pin)
    }

    fn wrong_pin(&self) -> Error {
        let hint = match pin_in_variable() {
            Some(_) => "correct FLOTILLA_HSM_PIN, which wins over pin_file, or unset it",
            None => "correct the file that pin_file names under [hsm]",
        };
        self.fault("refused the PIN, which is not tried again, so that it does not lock", hint)
    }

    fn locked_out(&self) -> Error {
        self.fault("is locked", "have its security officer set the user's PIN again")
    }

    fn check_not_locked(&self, connection: &Connection) -> Result<(), Error> {
        let token = connection.library.get_token_info(connection.slot).map_err(|cause| self.failed(cause))?;
        if token.user_pin_locked() { Err(self.locked_out()) } else { Ok(()) }
    }

    fn log_in(&self, connection: &Connection) -> Result<(), Error> {
        let mut login = locked(&connection.login);
        if login.is_some() {
            return Ok(());
        }
        self.check_not_locked(connection)?;
        let pin = self.pin()?;
        let session =
            connection.library.open_rw_session(connection.slot).map_err(|cause| self.failed(cause))?;
        match session.login(UserType::User, Some(&AuthPin::from(pin.as_str()))) {
            Ok(()) => {
                *login = Some(session);
                Ok(())
            }
            Err(cryptoki::error::Error::Pkcs11(RvError::PinLocked, _)) => Err(self.locked_out()),
            Err(cryptoki::error::Error::Pkcs11(RvError::PinIncorrect | RvError::PinLenRange, _)) => {
                *locked(&REFUSED_PIN) = Some(Digest::of(pin.as_bytes()));
                Err(self.wrong_pin())
            }
            Err(cause) => Err(self.failed(cause)),
        }
    }

    /// A connection goes stale when its device restarts, so after a failure `work` gets a new one.
    fn connected<T>(&self, work: impl Fn(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        let shared = || CONNECTION.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(done)) = shared().as_ref().map(&work) {
            return Ok(done);
        }
        // If another call goes on using the connection, it is not stale.
        if let Some(mut slot) = once_unused() {
            if let Some(Connection { library, login, .. }) = slot.take() {
                drop(login);
                drop(library.finalize());
            }
            *slot = Some(self.connect()?);
        }
        shared().as_ref().ok_or_else(|| self.fault("cannot be connected to", "try again")).and_then(work)
    }

    /// On a thread, since a device that hangs would otherwise hold up a halt for good.
    fn within<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl Fn(&Self, &Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let hint = "check the device and the way to it; if it is well, restart Flotilla";
        if locked(&OVERDUE).as_ref().is_some_and(|call| !call.is_finished()) {
            return Err(self.fault("has still not answered an earlier request", hint));
        }
        let (sender, answer) = mpsc::channel();
        let hsm = self.clone();
        let call = move || drop(sender.send(hsm.connected(|connection| work(&hsm, connection))));
        let call = std::thread::Builder::new().name("hsm".to_owned()).spawn(call)?;
        answer.recv_timeout(patience).unwrap_or_else(|_| {
            // That a large file takes too long says nothing of a halt.
            if patience == PATIENCE {
                *locked(&OVERDUE) = Some(call);
            }
            Err(self.fault(format!("gave no answer in {} s", patience.as_secs()), hint))
        })
    }

    /// Runs `work` in a session of its own, as the device's user.
    pub(super) fn in_session<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl Fn(&Session) -> cryptoki::error::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        self.within(patience, move |hsm, connection| {
            hsm.log_in(connection)?;
            let session = connection.library.open_rw_session(connection.slot);
            session.and_then(|session| work(&session)).map_err(|cause| hsm.failed(cause))
        })
    }

    pub(super) fn mechanisms(&self) -> Result<Vec<MechanismType>, Error> {
        self.within(PATIENCE, |hsm, connection| {
            connection.library.get_mechanism_list(connection.slot).map_err(|cause| hsm.failed(cause))
        })
    }

    /// What can be told without a login, so that a command which only reads spends no try of the PIN.
    pub(crate) fn look(&self) -> Result<(), Error> {
        self.within(PATIENCE, |hsm, connection| hsm.check_not_locked(connection).and(hsm.pin().map(drop)))
    }

    /// Fails unless the device takes a login, and answers.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.in_session(PATIENCE, |session| session.get_session_info().map(drop))
    }
}
