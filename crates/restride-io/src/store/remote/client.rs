//! Single requests, by the crate `object_store`, which signs them and tries them again.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, FuturesUnordered};
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, resolve_bucket_region};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, GetOptions, GetRange, ObjectMeta, ObjectStore};
use object_store::{ObjectStoreExt, PutMode, RetryConfig, UpdateVersion};
use tokio::runtime::Runtime;

use super::options::bare;
use super::settings::settings;
use super::url::{Kind, Service};
use super::{Listed, RequestError, Revision, Span, Url, When, errors};
use crate::store::per_process::PerProcess;

/// A request that fails on the way or with a server's error is made so many times more, in a few seconds.
const RETRIES: usize = 7;
/// A reply of any length may take its time, as long as it is never silent for so long.
const SILENCE: Duration = Duration::from_secs(60);
/// The parts of one upload that are under way.
const PARTS: usize = 4;
/// Each signed URL is a service of its own, so they are forgotten once there are so many.
const KEPT_CLIENTS: usize = 64;

/// A forked child has neither the runtime's threads nor the right to its parent's connections.
static CLIENTS: PerProcess<Clients> = PerProcess::new();

#[derive(Default)]
struct Clients {
    runtime: Option<Arc<Runtime>>,
    known: HashMap<Arc<Service>, Arc<Client>>,
}

pub(crate) struct Client {
    store: Box<dyn ObjectStore>,
    service: Arc<Service>,
    runtime: Arc<Runtime>,
}

/// Waits on this thread, which may be one of the caller's own runtime.
fn wait<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    let _entered = runtime.enter();
    pollster::block_on(tokio::task::unconstrained(work))
}

impl Client {
    pub(super) fn of(service: &Arc<Service>) -> io::Result<Arc<Self>> {
        if let Some(client) = CLIENTS.with(|all| all.known.get(service).cloned()) {
            return Ok(client);
        }
        let runtime = CLIENTS.with(|all| {
            let new = || {
                let mut builder = tokio::runtime::Builder::new_multi_thread();
                builder
                    .worker_threads(restride::threads().min(4))
                    .enable_all()
                    .build()
                    .map(Arc::new)
            };
            all.runtime.take().map_or_else(new, Ok).map(|own| all.runtime.insert(own).clone())
        })?;
        // It fails only if the program has chosen a provider of its own.
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, which is not worth aws-lc"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let store = wait(&runtime, connect(service))?;
        let client = Arc::new(Self { store, service: service.clone(), runtime });
        CLIENTS.with(|all| {
            if all.known.len() >= KEPT_CLIENTS {
                all.known.clear();
            }
            Ok(all.known.entry(service.clone()).or_insert(client).clone())
        })
    }

    fn wait<T>(&self, work: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        wait(&self.runtime, work).map_err(|error| errors::of(error, &self.service))
    }

    /// A bucket's keys are taken as they are written, as the services' own tools take them.
    fn path(&self, url: &Url) -> io::Result<Path> {
        let (written, added) = url.key.split_at(url.written);
        let path = match self.service.kind {
            Kind::Http => {
                Path::from_url_path(written).and_then(|it| Path::parse(format!("{it}{added}")))
            }
            _ => Path::parse(&url.key),
        };
        path.map_err(|error| RequestError::io(ErrorKind::InvalidFilename, error.to_string()))
    }

    /// Gives `take` each piece of the reply, and the length of all of it.
    pub fn get(
        &self,
        url: &Url,
        span: Span,
        take: &mut dyn FnMut(&[u8], u64) -> io::Result<()>,
    ) -> io::Result<Revision> {
        let range = match span {
            Span::All => None,
            Span::Range(range) => Some(GetRange::Bounded(range)),
            // Azure does not count from the end.
            Span::Last(len) if self.service.kind == Kind::Azure => {
                Some(GetRange::Offset(self.head(url)?.len.saturating_sub(len)))
            }
            Span::Last(len) => Some(GetRange::Suffix(len)),
        };
        let options = GetOptions { range, ..GetOptions::default() };
        let reply = self.wait(self.store.get_opts(&self.path(url)?, options))?;
        let (revision, len) = (revision(&reply.meta), reply.range.end - reply.range.start);
        let (mut pieces, mut came) = (reply.into_stream(), 0);
        // The object was there a moment ago, so this must not pass for its absence.
        let broken = |error: io::Error| RequestError::io(ErrorKind::Other, error.to_string());
        while let Some(piece) = self.wait(pieces.try_next()).map_err(broken)? {
            came += piece.len() as u64;
            if came > len {
                break;
            }
            take(&piece, len)?;
        }
        if came != len {
            let reason = format!("the server sent {came} bytes, and had announced {len}");
            return Err(RequestError::io(ErrorKind::Other, reason));
        }
        Ok(revision)
    }

    pub fn head(&self, url: &Url) -> io::Result<Revision> {
        self.wait(self.store.head(&self.path(url)?)).map(|meta| revision(&meta))
    }

    /// All that is below a prefix, or only what is right below it.
    pub fn list(&self, url: &Url, is_deep: bool) -> io::Result<Listed> {
        let prefix = self.path(url)?;
        let (objects, folders) = if is_deep {
            (self.wait(self.store.list(Some(&prefix)).try_collect())?, Vec::new())
        } else {
            let listed = self.wait(self.store.list_with_delimiter(Some(&prefix)))?;
            (listed.objects, listed.common_prefixes)
        };
        let below = |path: &Path| {
            let rest = path.as_ref().strip_prefix(prefix.as_ref())?.trim_start_matches('/');
            (!rest.is_empty()).then(|| rest.to_owned())
        };
        Ok(Listed {
            objects: objects
                .iter()
                .filter_map(|own| Some((below(&own.location)?, own.size)))
                .collect(),
            folders: folders.iter().filter_map(below).collect(),
        })
    }

    /// On a service that takes no conditions, the write takes place whatever they are.
    pub fn put(&self, url: &Url, bytes: Vec<u8>, when: When<'_>) -> io::Result<()> {
        let mode = match when {
            When::Absent => PutMode::Create,
            When::Still(Revision { tag, generation, .. }) if tag.is_some() => {
                PutMode::Update(UpdateVersion { e_tag: tag.clone(), version: generation.clone() })
            }
            _ => PutMode::Overwrite,
        };
        let (path, bytes) = (self.path(url)?, object_store::PutPayload::from(bytes));
        match self.wait(self.store.put_opts(&path, bytes.clone(), mode.into())) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.wait(self.store.put(&path, bytes))
            }
            outcome => outcome,
        }
        .map(drop)
    }

    /// Uploads the parts that `next` gives. The object appears once `may_finish` has passed, and after
    /// any failure the upload is aborted.
    pub fn put_in_parts<E: From<io::Error>>(
        &self,
        url: &Url,
        next: &mut dyn FnMut() -> Result<Option<Vec<u8>>, E>,
        may_finish: &dyn Fn() -> Result<(), E>,
    ) -> Result<(), E> {
        let mut upload = self.wait(self.store.put_multipart(&self.path(url)?))?;
        let mut sending = FuturesUnordered::new();
        let mut send = || {
            let mut is_read = false;
            while !(is_read && sending.is_empty()) {
                if is_read || sending.len() == PARTS {
                    let sent = wait(&self.runtime, sending.next()).expect("a part is under way");
                    self.wait(async { sent? })?;
                } else if let Some(part) = next()? {
                    sending.push(self.runtime.spawn(upload.put_part(part.into())));
                } else {
                    is_read = true;
                }
            }
            may_finish()?;
            Ok(self.wait(upload.complete()).map(drop)?)
        };
        let outcome = send();
        if outcome.is_err() {
            // A part that arrived after the abort would be kept, and paid for.
            wait(&self.runtime, sending.count());
            _ = self.wait(upload.abort());
        }
        outcome
    }

    /// An object that is not there is no error.
    pub fn delete(&self, urls: impl IntoIterator<Item = Url>) -> io::Result<()> {
        let paths: Vec<Path> =
            urls.into_iter().map(|url| self.path(&url)).collect::<Result<_, _>>()?;
        let _entered = self.runtime.enter();
        let deleted = self.store.delete_stream(stream::iter(paths).map(Ok).boxed());
        let is_done =
            |outcome: &_| matches!(outcome, Ok(_) | Err(object_store::Error::NotFound { .. }));
        let mut failures = deleted.filter(|outcome| std::future::ready(!is_done(outcome)));
        self.wait(failures.try_next()).map(drop)
    }
}

fn revision(meta: &ObjectMeta) -> Revision {
    let (tag, generation) = (meta.e_tag.clone(), meta.version.clone());
    Revision { len: meta.size, tag, generation, modified: meta.last_modified.timestamp() }
}

async fn connect(service: &Service) -> io::Result<Box<dyn ObjectStore>> {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(5), ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: RETRIES, ..RetryConfig::default() };
    let options = ClientOptions::new().with_timeout_disabled().with_read_timeout(SILENCE);
    macro_rules! configured {
        ($builder:ty, $url:expr) => {
            settings(service)?.into_iter().fold(
                <$builder>::new()
                    .with_url($url)
                    .with_retry(retry)
                    .with_client_options(options.clone()),
                |builder, (key, value)| builder.with_config(key, value),
            )
        };
    }
    let root = &service.root;
    let built: object_store::Result<Box<dyn ObjectStore>> = match service.kind {
        Kind::S3 => {
            let mut builder = configured!(AmazonS3Builder, root);
            let keys = service.options.0.keys().chain(service.variables.0.keys());
            // S3 does not forward a request to a bucket's own region.
            if !keys
                .map(|key| bare(key))
                .any(|key| key.ends_with("region") || key.starts_with("endpoint"))
                && let Ok(region) = resolve_bucket_region(&root["s3://".len()..], &options).await
            {
                builder = builder.with_region(region);
            }
            builder.build().map(|store| Box::new(store) as _)
        }
        Kind::Google => {
            configured!(GoogleCloudStorageBuilder, root).build().map(|it| Box::new(it) as _)
        }
        Kind::Azure => configured!(MicrosoftAzureBuilder, root).build().map(|it| Box::new(it) as _),
        Kind::Http => {
            let url = format!("{root}/?{}", service.query);
            configured!(HttpBuilder, url.trim_end_matches('?')).build().map(|it| Box::new(it) as _)
        }
    };
    built.map_err(|error| errors::of(error, service))
}
