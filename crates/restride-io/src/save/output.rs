//! A whole output: checked and planned first, and only then written.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use restride::{Chain, Order};
use zip::CompressionMethod;

use super::contents::Kind;
use super::part::Way;
use super::{Contents, Part, SaveOptions};
use crate::error::Quoted;
use crate::job::{Job, Size};
use crate::open::{Opened, while_unchanged};
use crate::pending::PendingFile;
use crate::schedule::{self, Output};
use crate::zarr::{NewStore, Root, Wishes};
use crate::{Error, ErrorKind, Format, Result, budget, limits, npz, safetensors};

pub(super) struct OutputFile<'a> {
    path: &'a Path,
    format: Format,
    options: &'a SaveOptions,
    contents: &'a Contents<'a>,
    /// The bytes before the first part's elements, unless each part has a header of its own.
    header: Vec<u8>,
    parts: Vec<Part<'a>>,
    /// An archive whose members that are not arrays are passed on.
    others: Option<&'a Opened>,
    inputs: Vec<&'a Opened>,
    memory: usize,
    /// The bytes in lists of arrays, and in the tables of all parts.
    held: u64,
}

impl<'a> OutputFile<'a> {
    /// `name` is for an array that has none.
    pub fn new(
        contents: &'a Contents<'a>,
        path: &'a Path,
        name: &'a str,
        options: &'a SaveOptions,
    ) -> Result<Self> {
        let format = options.format.map_or_else(|| Format::from_extension(path), Ok)?;
        check_options(contents, name, format, options).map_err(|kind| kind.at(path))?;
        let mut parts = Vec::with_capacity(contents.items.len());
        for (own, item) in &contents.items {
            let name = own.as_deref().unwrap_or(name);
            let wishes = match contents.items.len() == 1 || item.chain().is_some() {
                true => options.wishes.clone(),
                false => Wishes { codec: options.wishes.codec, ..Wishes::default() },
            };
            let part = Part::new(name, item, format, options, wishes);
            parts.push(part.map_err(|kind| kind.at(path).in_array(own.as_deref()))?);
        }
        let add = |sum: i64, part: &Part<'_>| sum.checked_add_unsigned(part.byte_len);
        if parts.iter().try_fold(0, add).is_none() {
            let reason = "the arrays are too large for any file".to_owned();
            return Err(ErrorKind::Unsupported(reason).at(path));
        }
        let header = match format {
            Format::Npy => parts[0].npy_header(),
            Format::Safetensors => safetensors::lay_out(&mut parts, &contents.metadata),
            Format::Npz | Format::Raw => Ok(Vec::new()),
            Format::Zarr => {
                let in_group = |_: &&Part<'_>| !matches!(root(contents, options), Root::Array);
                NewStore::check(parts.iter().filter(in_group).map(|part| part.name))
                    .map(|()| Vec::new())
            }
        };
        let header = header.map_err(|kind| kind.at(path))?;

        let both_zip = |whole: &&Opened| (whole.format, format) == (Format::Npz, Format::Npz);
        let others = contents.whole.as_deref().filter(both_zip);
        let stored = parts.iter().filter_map(|part| part.item.stored());
        let mut inputs: Vec<&Opened> = stored.map(|stored| &*stored.file).chain(others).collect();
        inputs.sort_by_key(|&input| std::ptr::from_ref(input));
        inputs.dedup_by(|a, b| std::ptr::eq(*a, *b));

        let chains = || parts.iter().filter_map(|part| part.item.chain());
        let listed: usize = inputs.iter().map(|input| input.array_count).sum();
        let more = parts.len().saturating_sub(listed) + chains().count();
        let lists = inputs.iter().map(|input| input.footprint).sum::<u64>()
            + more as u64 * budget::BYTES_PER_ARRAY;
        let tables = Chain::table_bytes_of(chains());
        // Only a budget that the caller gives is a reason to refuse what is in memory already.
        let default = || schedule::default_memory() + budget::counted(lists) + tables;
        let memory = options.resources.memory.unwrap_or_else(default);
        let held = lists + tables as u64;
        Ok(Self { path, format, options, contents, header, parts, others, inputs, memory, held })
    }

    pub fn explain(&self) -> Result<String> {
        let (mut text, mut untouched) = (String::new(), (0, 0));
        for part in &self.parts {
            match (self.plan(part)?, &part.item.0) {
                (Way::Transfer(transfer), Kind::Memory(_) | Kind::File(_)) => {
                    if self.parts.len() > 1 {
                        _ = writeln!(text, "array {}", Quoted(part.name));
                    }
                    let (descr, shape) = (&part.descr, part.shape);
                    let stored =
                        part.array.as_ref().map_or(String::new(), |array| format!(", {array}"));
                    _ = write!(text, "{descr:.80}, shape {shape:?}{stored}\n{transfer}");
                    if self.format == Format::Npz && !transfer.is_streamed() {
                        _ = writeln!(text, "read the member back for its CRC");
                    }
                }
                _ => untouched = (untouched.0 + 1, untouched.1 + part.byte_len),
            }
        }
        if let (count @ 1.., bytes) = untouched {
            _ = writeln!(text, "arrays copied as they are: {count}, of {bytes} bytes");
        }
        Ok(text)
    }

    pub fn save(&self) -> Result<()> {
        let mut size = Size::default();
        for part in &self.parts {
            // Plans are quick to make, and there may be too many to keep.
            size.work = size.work.saturating_add(self.plan(part)?.work(self.format));
            size.bytes = size.bytes.saturating_add(part.byte_len);
        }
        let failed = |kind: ErrorKind| kind.at(self.path);
        if self.format == Format::Zarr {
            return self.save_store(size);
        }
        let pending = PendingFile::create(self.path, self.options.if_exists).map_err(failed)?;
        let mut job = self.job(pending.folder(), size)?;
        while_unchanged(&self.inputs, || match self.format {
            Format::Npz => self.write_archive(pending.file(), &mut job),
            _ => self.write_flat(pending.file(), &mut job),
        })?;
        pending.file().sync_all().map_err(|error| failed(error.into()))?;
        job.finish()?;
        pending.commit().map_err(failed)
    }

    fn job<'j>(&'j self, folder: &'j Path, size: Size) -> Result<Job<'j>> {
        let job = Job::new(&self.options.resources, self.path, folder, size);
        if !job.scratch.is_dir() {
            let reason = "there is no such folder for scratch files".to_owned();
            return Err(ErrorKind::Unsupported(reason).at(job.scratch));
        }
        Ok(job)
    }

    fn save_store(&self, size: Size) -> Result<()> {
        let (root, none) = (root(self.contents, self.options), Default::default());
        // An array that is taken out of a group has attributes of its own.
        let from_group = self.inputs.iter().any(|input| input.groups.is_some());
        let strings = if from_group && !matches!(root, Root::Group(_)) {
            &none
        } else {
            &self.contents.metadata
        };
        let store = NewStore::create(self.path, self.options.if_exists, root, strings);
        let mut store = store.map_err(|kind| kind.at(self.path))?;
        let folder = store.folder().to_owned();
        let mut job = self.job(&folder, size)?;
        while_unchanged(&self.inputs, || {
            self.parts.iter().try_for_each(|part| {
                let array = part.array.as_ref().expect("each part of a store has one");
                store.add(part.name, array, &mut job, |sink, job| match self.plan(part)? {
                    Way::Transfer(transfer) => transfer.run(Output::Chunks(sink), job),
                    Way::Member(..) | Way::Files => unreachable!("its chunks are made"),
                })
            })
        })?;
        store.commit(&mut job)
    }

    /// The header, and then the parts end to end.
    fn write_flat(&self, mut file: &File, job: &mut Job<'_>) -> Result<()> {
        file.write_all(&self.header).map_err(|error| job.fault(error))?;
        let mut offset = self.header.len() as u64;
        for part in &self.parts {
            let Way::Transfer(transfer) = self.plan(part)? else {
                unreachable!("only an archive takes members")
            };
            transfer.run(Output::File { file, offset }, job)?;
            offset += part.byte_len;
        }
        Ok(())
    }

    fn write_archive(&self, file: &File, job: &mut Job<'_>) -> Result<()> {
        let mut writer = npz::Writer::new(file);
        for part in &self.parts {
            match self.plan(part)? {
                Way::Member(stored, index) => {
                    writer.copy(&stored.file, index, Some(part.name), job)?;
                }
                Way::Files => unreachable!("only a store takes files"),
                Way::Transfer(transfer) => {
                    let header = part.npy_header().map_err(|kind| self.fault(part, kind))?;
                    let method = match part.deflate {
                        true => CompressionMethod::Deflated,
                        false => CompressionMethod::Stored,
                    };
                    writer.add(part.name, &header, &transfer, method, job)?;
                }
            }
        }
        if let Some(input) = self.others {
            writer.copy_others(input, job)?;
        }
        writer.finish().map_err(|kind| kind.at(self.path))
    }

    fn plan(&self, part: &Part<'a>) -> Result<Way<'a>> {
        // The scheduler counts the part's own tables.
        let held = self.held - part.item.chain().map_or(0, Chain::table_bytes) as u64;
        let left = budget::left(self.memory, held).map_err(|kind| kind.at(self.path))?;
        part.plan(self.format, left).map_err(|kind| match kind {
            ErrorKind::Budget { needed, .. } => {
                ErrorKind::Budget { needed: needed + budget::counted(held), given: self.memory }
                    .at(self.path)
            }
            _ => self.fault(part, kind),
        })
    }

    fn fault(&self, part: &Part<'_>, kind: ErrorKind) -> Error {
        kind.at(self.path).in_array(Some(part.name).filter(|_| self.parts.len() > 1))
    }
}

fn root<'a>(contents: &'a Contents<'_>, options: &'a SaveOptions) -> Root<'a> {
    match (&contents.items[..], &options.name) {
        ([(None, _)], None) => Root::Array,
        ([(None, _)], Some(name)) => Root::Holding(name),
        _ => Root::Group(contents.whole.as_ref().and_then(|whole| whole.groups.as_ref())),
    }
}

fn check_options(
    contents: &Contents<'_>,
    name: &str,
    format: Format,
    options: &SaveOptions,
) -> Result<(), ErrorKind> {
    let count = contents.items.len();
    limits::check(count as u64, "arrays", limits::ARRAYS)?;
    let one_array = || format!("a .{} file holds one array, and there are {count}", format.name());
    let reason = match count {
        0 if !format.has_names() => one_array(),
        2.. if !format.has_names() => return Err(ErrorKind::NameNeeded(one_array())),
        _ if contents.items.first().is_some_and(|item| item.0.is_none()) && contents.has(name) => {
            format!("two arrays would be named {}", Quoted(name))
        }
        _ if format == Format::Safetensors && options.order == Order::F => {
            "a .safetensors file is always in C order".to_owned()
        }
        _ if !matches!(format, Format::Npz | Format::Zarr) && options.compress == Some(true) => {
            "only a .npz file or a Zarr store can be compressed".to_owned()
        }
        _ if format != Format::Zarr && options.wishes != Wishes::default() => {
            "only a Zarr store has chunks, shards or a codec".to_owned()
        }
        _ if options.compress.is_some() && options.wishes.codec.is_some() => {
            "a codec says whether to compress, so `compress` cannot be given too".to_owned()
        }
        _ => return Ok(()),
    };
    Err(ErrorKind::Unsupported(reason))
}
