//! Opening what lies at a URL, which no one request tells: an object, a store or a checkpoint.

use std::io;
use std::sync::Arc;

use super::checkpoint;
use super::options::OpenOptions;
use crate::error::ErrorKind;
use crate::format::Format;
use crate::formats::catalog::file::ArrayFile;
use crate::formats::catalog::listing::{Headers, Opened};
use crate::formats::safetensors::index;
use crate::formats::table;
use crate::store::input::InputFile;
use crate::store::remote::object::ObjectReader;
use crate::store::remote::{REQUESTS, Url, if_there, side_by_side};

impl OpenOptions {
    /// Of a Zarr group, `only` spares fetching more than that array.
    pub(super) fn read_url(&self, url: &Url, only: Option<&str>) -> Result<ArrayFile, ErrorKind> {
        if self.writable {
            return Err(ErrorKind::Unsupported("an object cannot be written in place".to_owned()));
        }
        let (path, is_raw) = (url.path(), self.shape.is_some() || self.offset.is_some());
        let named = Format::from_extension(&path).ok();
        let is_named_as_file =
            is_raw || index::is_index(&path) || named.is_some_and(|it| it != Format::Zarr);
        let store = || {
            let listing = table::driver(Format::Zarr).list_url(url, only, self.budget())?;
            let opened = |listing| {
                let headers = Headers::new(Format::Zarr, listing)?.into();
                self.file_of(Opened::new(InputFile::at_url(url, None), headers).into())
            };
            listing.map(opened).transpose()
        };
        let object =
            || url.parent().and_then(|_| self.read_object(url, url).transpose()).transpose();
        let checkpoint = || {
            let starts = match url.is_http() {
                true => index::USUAL_STARTS.map(str::to_owned).into(),
                false => {
                    let objects = url.client()?.list(url, false)?.objects;
                    Vec::from_iter(index::start_among(
                        objects.into_iter().map(|it| it.0).collect(),
                    )?)
                }
            };
            starts
                .iter()
                .find_map(|it| self.read_object(&url.join(it), url).transpose())
                .transpose()
        };
        let tries: &[&dyn Fn() -> Result<Option<ArrayFile>, ErrorKind>] = match named {
            _ if is_named_as_file => &[&object],
            Some(_) => &[&store],
            None => &[&store, &checkpoint, &object],
        };
        // A URL that is signed for one object is forbidden all else.
        let mut forbidden = None;
        for attempt in tries {
            match attempt() {
                Err(ErrorKind::Io(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
                    forbidden.get_or_insert(error);
                }
                Ok(None) => {}
                found => return found.map(|file| file.expect("it has been found")),
            }
        }
        let missing =
            || io::Error::new(io::ErrorKind::NotFound, "there is no such object or store");
        Err(forbidden.unwrap_or_else(missing).into())
    }

    /// The file or the checkpoint that an object is, if it is there. Messages call a checkpoint `name`.
    fn read_object(&self, url: &Url, name: &Url) -> Result<Option<ArrayFile>, ErrorKind> {
        let Some(reader) = if_there(ObjectReader::open(url.clone()))? else { return Ok(None) };
        if self.shape.is_some() || self.offset.is_some() || !index::is_index(&url.path()) {
            return self.file_of(self.open_object(&reader)?).map(Some);
        }
        let (map, folder) = (index::read(&reader)?, url.parent().expect("an object has a key"));
        let open = |shard: &str| {
            let reader = ObjectReader::open(folder.join(shard.trim_start_matches("./")));
            io::Result::Ok(reader.map_err(ErrorKind::from).and_then(|it| self.open_object(&it)))
        };
        let shards = side_by_side((checkpoint::shards(&map), REQUESTS), &mut || Ok(()), open)?;
        // A writer takes the index away before it touches a shard.
        if !reader.object.is_current() {
            return Err(ErrorKind::Changed);
        }
        let file =
            checkpoint::of_shards(&map, shards, InputFile::at_url(name, None), self.budget())?;
        Ok(Some(ArrayFile { dtype: self.dtype.clone(), ..file }))
    }

    fn open_object(&self, reader: &ObjectReader) -> Result<Arc<Opened>, ErrorKind> {
        let object = &reader.object;
        self.open_storage(reader, &object.url.path(), &|format| {
            let listing = table::driver(format).list(reader, object.revision.len, self.budget())?;
            let input = InputFile::at_url(&object.url, Some(object.clone()));
            Ok(Opened::new(input, Headers::new(format, listing)?.into()).into())
        })
    }
}
