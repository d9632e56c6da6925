//! The caller's options and the environment's variables, as `object_store` takes them.

use std::io::{self, ErrorKind};
use std::str::FromStr;

use super::RequestError;
use super::options::bare;
use super::url::{Kind, Service, is_of_a_name};
use crate::error::Quoted;

/// The settings of a service: our defaults, the environment's variables, and then the caller's options.
pub(super) fn settings<Key: FromStr>(service: &Service) -> io::Result<Vec<(Key, String)>> {
    let given = &service.options.0;
    let is_key = |key: &str| ["access_key_id", "secret_access_key"].contains(&bare(key));
    let has_keys = given.keys().any(|key| is_key(key));
    // A token belongs to the keys that it came with, and one endpoint must not override another.
    let has_endpoint = given.keys().any(|key| bare(key).starts_with("endpoint"));
    let variables = service.variables.0.iter().filter(|(key, _)| {
        !(has_keys && bare(key).ends_with("token")
            || has_endpoint && bare(key).starts_with("endpoint"))
    });
    let is_plain = |text: &String| text.trim().to_ascii_lowercase().starts_with("http://");
    let endpoints = variables.clone().chain(given).filter(|(key, _)| is_endpoint(key));
    let allows_http = endpoints.map(|(_, value)| value).chain([&service.root]).any(is_plain);
    let sas = (service.kind == Kind::Azure && !service.query.is_empty()).then_some(&service.query);
    let own = allows_http.then_some(("allow_http", "true")).into_iter();
    let own = own.chain(variables.map(|(key, value)| (&**key, &**value)));
    let own = own.chain(sas.map(|token| ("sas_token", &**token)));
    let mut all = Vec::new();
    for (name, value) in own {
        if let Ok(key) = name.parse() {
            all.push((key, checked(name, value)?));
        }
    }
    for (name, value) in given {
        match (if name == "anon" { "skip_signature" } else { name }).parse() {
            Ok(key) => all.push((key, checked(name, value)?)),
            Err(_) if name == "anon" => {}
            Err(_) => {
                let reason = format!(
                    "{} is no storage option of this service; the keys are those of the crate \
                     object_store, such as endpoint, region, access_key_id, secret_access_key and \
                     timeout, and anon",
                    Quoted(name)
                );
                return Err(RequestError::io(ErrorKind::InvalidFilename, reason));
            }
        }
    }
    Ok(all)
}

fn is_endpoint(key: &str) -> bool {
    bare(key).starts_with("endpoint") || bare(key) == "base_url"
}

/// A value without the space around it. `object_store` panics at one that makes no valid URL or header.
fn checked(name: &str, value: &str) -> io::Result<String> {
    let (key, value) = (bare(name), value.trim());
    let is_word = value.bytes().all(|byte| byte.is_ascii_graphic());
    let is_address = || {
        reqwest::Url::parse(value).is_ok_and(|url| ["http", "https"].contains(&url.scheme()))
            && value.contains("://")
            && value.bytes().all(|byte| is_of_a_name(byte) || b":/[]%~+=".contains(&byte))
    };
    let ends_in = |ends: &[&str]| ends.iter().any(|end| key.ends_with(end));
    let wanted = match () {
        () if is_endpoint(name) && !is_address() => "a URL, as in http://localhost:9000",
        () if ends_in(&["region", "account_name"]) && !value.bytes().all(is_of_a_name) => {
            "one word, of letters, digits and hyphens"
        }
        () if ends_in(&["key_id", "token"]) && !is_word => "one word in ASCII",
        () if ends_in(&["timeout"]) && value.parse::<u64>().is_ok() => {
            return Ok(format!("{value}s"));
        }
        () => return Ok(value.to_owned()),
    };
    let reason = format!("the storage option {} must be {wanted}", Quoted(name));
    Err(RequestError::io(ErrorKind::InvalidFilename, reason))
}
