//! Setting the SDK up so that it asks nothing of the host, and sends nothing that R2 refuses.

use std::sync::LazyLock;
use std::time::Duration;

use aws_config::BehaviorVersion;
use aws_config::environment::{EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider};
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::{Builder, Region, RequestChecksumCalculation, ResponseChecksumValidation};
use flotilla_workflows::{Problem, Result};
use tokio::runtime::Runtime;

/// Where S3 credentials may come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Credentials {
    /// Environment variables, a profile, or a web identity token file. Nothing is asked of the host.
    #[default]
    Given,
    /// Those, and then the container's or the instance's metadata service.
    Instance,
}

/// One runtime for all buckets, never dropped, since a store may be let go of inside another.
pub(super) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).thread_name("s3").enable_all().build()
    });
    RUNTIME.as_ref().map_err(Problem::io("start the S3 client"))
}

/// `attempt` bounds one try of a request, up to the head of its reply.
pub(super) fn timeouts(attempt: Duration) -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(3))
        .operation_attempt_timeout(attempt)
        .build()
}

pub(super) async fn configure(credentials: Credentials) -> Client {
    let mut loader =
        aws_config::defaults(BehaviorVersion::latest()).timeout_config(timeouts(Duration::from_secs(15)));
    if credentials == Credentials::Given {
        // The SDK's own chains, for the region as well, end at the instance metadata service.
        let regions = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::new());
        let region = regions.region().await.unwrap_or(Region::from_static("us-east-1"));
        let shared = ProviderConfig::without_region().with_region(Some(region.clone()));
        let chain =
            CredentialsProviderChain::first_try("environment", EnvironmentVariableCredentialsProvider::new())
                .or_else("profile", ProfileFileCredentialsProvider::builder().configure(&shared).build())
                .or_else(
                    "web identity",
                    WebIdentityTokenCredentialsProvider::builder().configure(&shared).build(),
                );
        loader = loader.region(region).credentials_provider(chain);
    }
    let shared = loader.load().await;
    let is_other_vendor =
        shared.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
    let config = Builder::from(&shared)
        .force_path_style(is_other_vendor)
        .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
        .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    Client::from_conf(config.build())
}
