//! Where an object is. A URL travels through this crate as a path.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::client::Client;
use super::{Revision, Span, StorageOptions};
use crate::error::{ErrorKind, Quoted};

/// The scheme of a URL, and all that follows its `://`.
fn split(text: &str) -> Option<(&str, &str)> {
    let is_scheme = |own: &str| own.len() > 1 && own.bytes().all(|it| it.is_ascii_alphanumeric());
    // Python's `pathlib` leaves one of the slashes.
    let is_common = |own: &str| ["http", "https", "s3", "gs", "az"].contains(&own);
    let (scheme, rest) = text.trim_start().split_once(":/")?;
    match rest.strip_prefix('/') {
        Some(rest) => is_scheme(scheme).then_some((scheme, rest)),
        None => is_common(scheme).then_some((scheme, rest)),
    }
}

/// Whether a path is a URL.
pub fn is_url(path: &Path) -> bool {
    path.to_str().and_then(split).is_some()
}

/// A path or a URL as it may be shown: without a query, a user or a password.
pub fn shown(path: &Path) -> Cow<'_, Path> {
    match path.to_str().map(shown_text) {
        Some(Cow::Owned(text)) => Cow::Owned(text.into()),
        _ => path.into(),
    }
}

pub(super) fn shown_text(text: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = split(text) else { return text.into() };
    let (_, rest, _) = without_secrets(scheme, rest);
    format!("{scheme}://{rest}").into()
}

/// A message with each URL in it as it may be shown.
pub fn with_urls_shown(message: &str) -> String {
    let word = |word: &str| {
        let Some((before, _)) = word.split_once(":/") else { return word.to_owned() };
        let start = before.trim_end_matches(|it: char| it.is_ascii_alphanumeric()).len();
        let end = word.trim_end().trim_end_matches(['\'', '"', ':', ';', ',', ')']).len();
        format!("{}{}{}", &word[..start], shown_text(&word[start..end]), &word[end..])
    };
    message.split_inclusive(char::is_whitespace).map(word).collect()
}

/// What follows the scheme: the user and password, the host and path, and the query.
fn without_secrets<'t>(scheme: &str, rest: &'t str) -> (&'t str, &'t str, &'t str) {
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let authority = rest.split('/').next().unwrap_or_default();
    let is_port = |own: &str| own.parse::<u16>().is_ok();
    // A password that was pasted in may have slashes.
    let has_password = !authority.starts_with('[')
        && authority.rsplit_once(':').is_some_and(|(_, after)| !is_port(after));
    let end = authority.rfind('@').or_else(|| rest.find('@').filter(|_| has_password));
    // In Azure's longer form, the container stands there.
    let is_container = scheme.to_ascii_lowercase().starts_with('a') && !has_password;
    let (user, rest) = rest.split_at(end.filter(|_| !is_container).map_or(0, |at| at + 1));
    (user, rest, query)
}

/// Whether a byte may be in the name of a bucket, a container, an account or a region.
pub(super) fn is_of_a_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._@$".contains(&byte)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    S3,
    Google,
    Azure,
    Http,
}

/// A bucket or a host, and how to reach it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Service {
    pub kind: Kind,
    /// Its URL, with any user and password.
    pub root: String,
    pub query: String,
    /// The caller's, and the variables of the environment that are meant for it.
    pub options: StorageOptions,
    pub variables: StorageOptions,
}

/// An object, or a prefix of some.
#[derive(Clone)]
pub(crate) struct Url {
    service: Arc<Service>,
    /// Without slashes at its ends.
    pub(super) key: String,
    /// How much of the key the caller wrote, and in HTTP escaped.
    pub(super) written: usize,
}

impl Url {
    /// There is none for a path.
    pub fn of(path: &Path, options: &StorageOptions) -> Result<Option<Self>, ErrorKind> {
        let Some((scheme, rest)) = path.to_str().map(str::trim_end).and_then(split) else {
            return Ok(None);
        };
        let refuse = |reason: String| Err(ErrorKind::Unsupported(reason));
        let (scheme, kind, prefix) = match &*scheme.to_ascii_lowercase() {
            "s3" | "s3a" => ("s3", Kind::S3, "AWS_"),
            "gs" | "gcs" => ("gs", Kind::Google, "GOOGLE_"),
            "az" | "azure" | "abfs" | "abfss" => ("az", Kind::Azure, "AZURE_"),
            "http" => ("http", Kind::Http, "="),
            "https" => ("https", Kind::Http, "="),
            other => {
                let known = "s3://, gs://, az://, https:// and http://";
                return refuse(format!("the scheme {} is not known: {known} are", Quoted(other)));
            }
        };
        let (user, rest, query) = without_secrets(scheme, rest);
        let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
        if host.is_empty() {
            return refuse("it names no bucket or host".to_owned());
        }
        if kind != Kind::Http && !host.bytes().all(is_of_a_name) {
            return refuse(format!("{} cannot be the name of a bucket", Quoted(host)));
        }
        if kind != Kind::Http && !(user.is_empty() && (query.is_empty() || kind == Kind::Azure)) {
            return refuse("a bucket's URL has no query or password: give storage options".into());
        }
        let text = |own: std::ffi::OsString| own.into_string().ok();
        let variables = std::env::vars_os().filter_map(|(key, value)| text(key).zip(text(value)));
        let variables = variables
            .filter(|(key, value)| key.starts_with(prefix) && !value.is_empty())
            .fold(StorageOptions::new(), |all, (key, value)| all.set(&key, value));
        let (root, query) = (format!("{scheme}://{user}{host}"), query.to_owned());
        let service = Service { kind, root, query, options: options.clone(), variables };
        let key = key.trim_matches('/').to_owned();
        Ok(Some(Self { service: service.into(), written: key.len(), key }))
    }

    /// As it may be shown.
    pub fn path(&self) -> PathBuf {
        format!("{}/{}", shown_text(&self.service.root), self.key).trim_end_matches('/').into()
    }

    /// What lies at a path below it.
    pub fn join(&self, path: &str) -> Self {
        let key = format!("{}/{path}", self.key).trim_matches('/').to_owned();
        Self { key, ..self.clone() }
    }

    /// There is none for a bucket.
    pub fn parent(&self) -> Option<Self> {
        let key = self.key.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned();
        let written = self.written.min(key.len());
        (!self.key.is_empty()).then(|| Self { key, written, service: self.service.clone() })
    }

    /// Whether it is behind plain HTTP, which neither lists nor writes.
    pub fn is_http(&self) -> bool {
        self.service.kind == Kind::Http
    }

    pub fn client(&self) -> io::Result<Arc<Client>> {
        Client::of(&self.service)
    }

    /// Some bytes, unless there are more than `most`.
    pub fn get(&self, span: Span, most: u64) -> io::Result<(Vec<u8>, Revision)> {
        let mut bytes = Vec::new();
        self.get_into(span, most, &mut bytes).map(|revision| (bytes, revision))
    }

    /// Likewise, in place of what a vector has.
    pub fn get_into(&self, span: Span, most: u64, bytes: &mut Vec<u8>) -> io::Result<Revision> {
        bytes.clear();
        self.client()?.get(self, span, &mut |piece, all| {
            if all.max((bytes.len() + piece.len()) as u64) > most {
                let reason = format!("it has {all} bytes, and at most {most} can be read here");
                return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
            }
            bytes.try_reserve_exact((all as usize).saturating_sub(bytes.len()))?;
            bytes.extend_from_slice(piece);
            Ok(())
        })
    }

    pub fn head(&self) -> io::Result<Revision> {
        self.client()?.head(self)
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_secrets() {
        for (given, expected) in [
            ("https://host/a.npy?sig=1&x=a@b", "https://host/a.npy"),
            ("https://token@host:8080/a@2.npy", "https://host:8080/a@2.npy"),
            ("http://host:80/a@2.npy", "http://host:80/a@2.npy"),
            ("s3://key:se/cret@bucket/a", "s3://bucket/a"),
            ("abfss://box@us.dfs.core.windows.net/a?sv=1", "abfss://box@us.dfs.core.windows.net/a"),
            ("what?.npy", "what?.npy"),
            ("http:/me:word@host/a?sig=1", "http://host/a"),
            ("C:/what?.npy", "C:/what?.npy"),
        ] {
            assert_eq!(shown_text(given), expected);
            let quoted = |text| format!("not ':/', '--in={text}':  {text}");
            assert_eq!(with_urls_shown(&quoted(given)), quoted(expected));
        }
    }
}
