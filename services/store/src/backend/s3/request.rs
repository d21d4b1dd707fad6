//! Sending a request until the store has given a real answer.

use std::error::Error;
use std::time::{Duration, Instant};

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use backon::BlockingRetryable;
use flotilla_workflows::{Code, Problem};

use super::Bucket;
use crate::backend::retry::pauses;

/// How long a write goes on being resent, beyond the SDK's own three tries.
const PATIENCE: Duration = Duration::from_secs(30);

/// A request that failed. It keeps nothing of the raw reply, which can echo credentials.
pub(super) struct Refusal {
    status: Option<u16>,
    code: Option<String>,
    text: String,
}

impl<E: ProvideErrorMetadata + Error + 'static> From<SdkError<E>> for Refusal {
    fn from(error: SdkError<E>) -> Self {
        let status = error.raw_response().map(|response| response.status().as_u16());
        let text = match (status, error.code()) {
            (Some(status), Some(code)) => {
                format!("{status} {code}: {}", error.message().unwrap_or("no details"))
            }
            (Some(status), None) => format!("it answered {status}"),
            (None, _) => {
                let causes = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
                causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
            }
        };
        Self { status, code: error.code().map(str::to_owned), text }
    }
}

impl Refusal {
    fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }

    pub(super) fn is_missing(&self) -> bool {
        self.status == Some(404) && !self.is("NoSuchBucket")
    }

    /// AWS answers 404 to `If-Match` on a key that has gone.
    pub(super) fn is_failed_condition(&self) -> bool {
        self.status == Some(412) || self.is_missing()
    }

    /// R2 says so with a 403 or a 409.
    pub(super) fn is_locked(&self) -> bool {
        self.is("ObjectLockedByBucketPolicy")
    }

    /// 409 is AWS's word for a clash of conditional writes, and R2 gives 429 to a second write to
    /// one key within a second.
    fn asks_for_patience(&self) -> bool {
        matches!(self.status, Some(409 | 429 | 503)) && !self.is_locked()
    }

    pub(super) fn unless_missing<T>(result: Result<T, Self>) -> Result<Option<T>, Self> {
        result.map(Some).or_else(|refusal| if refusal.is_missing() { Ok(None) } else { Err(refusal) })
    }
}

impl Bucket {
    pub(super) fn read_request<T, E>(&self, request: impl Future<Output = Result<T, E>>) -> Result<T, Refusal>
    where
        Refusal: From<E>,
    {
        Ok(self.runtime.block_on(request)?)
    }

    /// Every write is safe to send twice: it is conditional, or has the same bytes.
    pub(super) fn write_request<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<T, Refusal>
    where
        Refusal: From<E>,
    {
        let start = Instant::now();
        let send = || self.read_request(request());
        send.retry(pauses()).when(|refusal| refusal.asks_for_patience() && start.elapsed() < PATIENCE).call()
    }

    pub(super) fn failed(&self, verb: &str, key: &str) -> impl Fn(Refusal) -> Problem + use<> {
        let doing = format!("cannot {verb} {key} in {self}");
        move |refusal| {
            let hint = match refusal.status {
                _ if refusal.is("NoSuchBucket") => "create the bucket first",
                _ if refusal.is_locked() => {
                    "Flotilla must replace this object, so limit the bucket's lock to ledger/"
                }
                Some(401 | 403) => "check the credentials, and what their role may do",
                Some(501) => {
                    "the store must support conditional writes, as AWS S3, Cloudflare R2 and MinIO do"
                }
                _ if refusal.text.contains("credential") => {
                    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
                }
                _ => "check AWS_ENDPOINT_URL and AWS_REGION, and that the store is up",
            };
            Problem::environment(Code::Io, format!("{doing}: {}", refusal.text)).hint(hint)
        }
    }
}
