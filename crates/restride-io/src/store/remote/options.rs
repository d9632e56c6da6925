//! What a caller says of a service.

use std::collections::BTreeMap;
use std::fmt;

use super::url::shown_text;

/// The options that are known to hold no secret, without the prefix of their service.
const PUBLIC: [&str; 21] = [
    "account_name",
    "allow_http",
    "allow_invalid_certificates",
    "anon",
    "base_url",
    "conditional_put",
    "connect_timeout",
    "default_region",
    "endpoint",
    "endpoint_url",
    "endpoint_url_s3",
    "read_timeout",
    "region",
    "request_payer",
    "s3_express",
    "skip_signature",
    "timeout",
    "unsigned_payload",
    "use_azure_cli",
    "use_emulator",
    "virtual_hosted_style_request",
];

/// How to reach a URL such as `s3://bucket/a.zarr`, `gs://…`, `az://…` or `https://…`.
///
/// The keys are those of the crate `object_store`, and `anon` for a public bucket. What they leave open
/// comes from the environment: `AWS_ACCESS_KEY_ID` and the like. No error shows a secret or a URL's
/// query, and nor does this type's `Debug`.
///
/// ```no_run
/// use restride_io::{OpenOptions, SaveOptions, StorageOptions};
///
/// let public = StorageOptions::new().set("anon", "true").set("region", "us-west-2");
/// let file = OpenOptions::new().storage(public).open("s3://survey/2024.zarr")?;
/// SaveOptions::new().chunks_by_name([("time", usize::MAX)]).save(&file, "s3://ours/2024.zarr")?;
/// # Ok::<(), restride_io::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct StorageOptions(pub(super) BTreeMap<String, String>);

impl StorageOptions {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one, whatever the case of its key. A key that the service lacks fails the first request.
    pub fn set(mut self, key: &str, value: impl Into<String>) -> Self {
        self.0.insert(key.trim().to_ascii_lowercase(), value.into());
        self
    }

    /// The options that may be stored or shown.
    #[doc(hidden)]
    pub fn public(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.0.iter().map(|(key, value)| (&**key, &**value));
        all.filter(|(key, value)| is_public(key, value))
    }
}

/// A key without the prefix of its service.
pub(super) fn bare(key: &str) -> &str {
    let prefixes = ["aws_", "azure_storage_", "azure_", "google_"];
    prefixes.iter().find_map(|prefix| key.strip_prefix(prefix)).unwrap_or(key)
}

pub(super) fn is_public(key: &str, value: &str) -> bool {
    PUBLIC.contains(&bare(key)) && shown_text(value) == value
}

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.public()).finish_non_exhaustive()
    }
}
