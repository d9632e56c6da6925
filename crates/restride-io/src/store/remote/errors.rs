//! The errors of `object_store`, without their secrets.
//!
//! They quote a request's URL with its query, and a reply's body, in which a server may repeat the
//! credentials. So of a reply only the status and the error's code are kept.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use object_store::Error;

use super::RequestError;
use super::options::is_public;
use super::url::{Service, with_urls_shown};

pub(super) fn of(error: Error, service: &Service) -> io::Error {
    let mut text = error.to_string();
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    for cause in causes.map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    let kind = match error {
        Error::NotFound { .. } => ErrorKind::NotFound,
        Error::AlreadyExists { .. } | Error::Precondition { .. } => ErrorKind::AlreadyExists,
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => {
            ErrorKind::PermissionDenied
        }
        _ if text.contains("status code: 403") => ErrorKind::PermissionDenied,
        _ if text.contains("status code: 416") => ErrorKind::InvalidInput,
        Error::NotImplemented { .. } | Error::NotSupported { .. } => ErrorKind::Unsupported,
        _ => ErrorKind::Other,
    };
    RequestError::io(kind, without_secrets(&reason(&text), service))
}

fn reason(text: &str) -> String {
    let between = |start: &str, end: &str| text.split_once(start)?.1.split(end).next();
    let code = between("<Code>", "<").filter(|code| code.chars().all(char::is_alphanumeric));
    let code = code.map(|code| format!(" ({code:.60})")).unwrap_or_default();
    // These are where the services' machines get credentials from.
    if ["169.254.169.254", "metadata.google.internal"].iter().any(|host| text.contains(host)) {
        "no credentials were found: give them as storage options or in the environment, or anon for \
         a public bucket"
            .to_owned()
    } else if let Some(status) = between("status code: ", ":") {
        format!("the server answered {status:.60}{code}")
    } else if text.contains("Server returned error response") {
        format!("the server answered with an error{code}")
    } else if text.contains("non-partial response") || text.contains("Range request not") {
        "the server does not send parts of a file, which reading one needs".to_owned()
    } else {
        format!("the request failed: {text}")
    }
}

fn without_secrets(text: &str, service: &Service) -> String {
    let all = service.options.0.iter().chain(&service.variables.0);
    let secrets = all.filter(|(key, value)| !is_public(key, value)).map(|(_, value)| value);
    // Shorter values are switches and counts.
    let secrets = secrets.chain([&service.query]).filter(|secret| secret.len() > 5);
    let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
    format!("{:.600}", Vec::from_iter(with_urls_shown(&text).split_whitespace()).join(" "))
}
