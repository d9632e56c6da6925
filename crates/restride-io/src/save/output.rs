//! A whole output: checked and planned first, and only then written.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use restride::{Chain, Order};
use zip::CompressionMethod;

use super::contents::Kind;
use super::member::Container;
use super::part::Way;
use super::{Contents, Item, Part, SaveOptions};
use crate::error::Quoted;
use crate::job::{Job, Size};
use crate::missing::Scan;
use crate::open::{Opened, while_unchanged};
use crate::pending::PendingFile;
use crate::schedule::{self, Output};
use crate::zarr::dataset::Relations;
use crate::zarr::{Root, StorePlan, Version, Wishes};
use crate::{Error, ErrorKind, Format, Result, budget, limits, npz, safetensors};

pub(super) struct OutputFile<'a> {
    path: &'a Path,
    format: Format,
    options: &'a SaveOptions,
    /// The bytes before the first part's elements, unless each part has a header of its own.
    header: Vec<u8>,
    store: Option<StorePlan<'a>>,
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
        (path, format): (&'a Path, Format),
        name: &'a str,
        options: &'a SaveOptions,
    ) -> Result<Self> {
        check_options(contents, name, format, options).map_err(|kind| kind.at(path))?;
        let plan_store = || {
            let names = contents.items.iter().map(|(own, _)| own.as_deref().unwrap_or(name));
            let root = root(contents, options);
            StorePlan::new(path, root, options.if_exists, names.collect(), contents.stored())
        };
        let mut store =
            (format == Format::Zarr).then(plan_store).transpose().map_err(|kind| kind.at(path))?;
        let version = store.as_ref().map_or(Version::Three, StorePlan::version);
        let mut parts = Vec::with_capacity(contents.items.len());
        for (own, item) in &contents.items {
            let name = own.as_deref().unwrap_or(name);
            let wishes = match contents.items.len() == 1 || item.chain().is_some() {
                true => options.wishes.clone(),
                false => Wishes { codec: options.wishes.codec, ..Wishes::default() },
            };
            let part = Part::new(name, item, format, options, (wishes, version));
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
            Format::Npz | Format::Raw | Format::Zarr => Ok(Vec::new()),
        };
        let header = header.map_err(|kind| kind.at(path))?;
        describe(contents, &parts, store.as_mut()).map_err(|kind| kind.at(path))?;

        let both_zip = |whole: &&Opened| (whole.format, format) == (Format::Npz, Format::Npz);
        let others = contents.whole.as_ref().map(|whole| &*whole.file).filter(both_zip);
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
        Ok(Self { path, format, options, header, store, parts, others, inputs, memory, held })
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
                    let scan = self.scan(part)?.map_or("", |_| Scan::EXPLANATION);
                    _ = write!(text, "{descr:.80}, shape {shape:?}{stored}\n{scan}{transfer}");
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

    /// Saves all, or nothing if it is saved `into` a file that another writer has replaced since.
    pub fn save(&self, into: Option<&Container>) -> Result<Option<()>> {
        let mut size = Size::default();
        for part in &self.parts {
            // Plans are quick to make, and there may be too many to keep.
            size.work = size.work.saturating_add(self.plan(part)?.work(self.format));
            size.work = size.work.saturating_add(self.scan(part)?.map_or(0, |scan| scan.work()));
            size.bytes = size.bytes.saturating_add(part.byte_len);
        }
        let failed = |kind: ErrorKind| kind.at(self.path);
        if let Some(store) = &self.store {
            return self.save_store(store, size).map(Some);
        }
        let pending = PendingFile::create(self.path, self.options.if_exists).map_err(failed)?;
        let folder = pending.folder().to_owned();
        let mut job = Job::new(&self.options.resources, self.path, &folder, size);
        check_scratch(&job)?;
        self.run_scans(&mut job)?;
        while_unchanged(&self.inputs, || match self.format {
            Format::Npz => self.write_archive(pending.file(), &mut job),
            _ => self.write_flat(pending.file(), &mut job),
        })?;
        pending.file().sync_all().map_err(|error| failed(error.into()))?;
        job.finish()?;
        match into {
            Some(file) => {
                Ok(file.commit(pending, self.path, &mut job).map_err(failed)?.then_some(()))
            }
            None => pending.commit().map(Some).map_err(failed),
        }
    }

    fn run_scans(&self, job: &mut Job<'_>) -> Result<()> {
        self.parts.iter().try_for_each(|part| self.scan(part)?.map_or(Ok(()), |scan| scan.run(job)))
    }

    fn save_store(&self, plan: &StorePlan<'_>, size: Size) -> Result<()> {
        let members: Vec<_> = self.parts.iter().map(Part::as_member).collect();
        let mut job = Job::new(&self.options.resources, self.path, plan.folder(), size);
        let mut store = plan.create(&members, &mut job).map_err(|kind| kind.at(self.path))?;
        check_scratch(&job)?;
        self.run_scans(&mut job)?;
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
        self.in_budget(part, |memory| part.plan(self.format, memory))
    }

    fn scan<'p>(&self, part: &'p Part<'a>) -> Result<Option<Scan<'p>>> {
        let Some(guarded) = &part.guarded else { return Ok(None) };
        self.in_budget(part, |memory| guarded.scan(memory))
    }

    /// Makes a plan for one part, in the memory that the lists and the other parts leave.
    fn in_budget<T>(
        &self,
        part: &Part<'_>,
        plan: impl FnOnce(usize) -> Result<T, ErrorKind>,
    ) -> Result<T> {
        // The scheduler counts the part's own tables.
        let held = self.held - part.item.chain().map_or(0, Chain::table_bytes) as u64;
        let left = budget::left(self.memory, held).map_err(|kind| kind.at(self.path))?;
        plan(left).map_err(|kind| match kind {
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

fn check_scratch(job: &Job<'_>) -> Result<()> {
    let reason = || ErrorKind::Unsupported("there is no such folder for scratch files".to_owned());
    if job.scratch.is_dir() { Ok(()) } else { Err(reason().at(job.scratch)) }
}

/// Checks that the steps keep what the arrays of a Zarr group say of each other, and gives a new
/// store its groups' attributes.
fn describe(
    contents: &Contents<'_>,
    parts: &[Part<'_>],
    store: Option<&mut StorePlan<'_>>,
) -> Result<(), ErrorKind> {
    let group = contents.whole.as_ref().filter(|whole| whole.file.groups.is_some());
    if group.is_none() && store.is_none() {
        return Ok(());
    }
    let members: Vec<_> = parts.iter().map(Part::as_member).collect();
    let relations = group.map(Relations::of);
    relations.iter().try_for_each(|relations| relations.check_aligned(&members))?;
    let Some(store) = store else { return Ok(()) };
    // An array that is taken out of a group has attributes of its own.
    let from_group =
        contents.lone().and_then(Item::stored).is_some_and(|array| array.file.groups.is_some());
    let none = BTreeMap::new();
    store.describe(&members, if from_group { &none } else { &contents.metadata })?;
    relations.iter().try_for_each(|relations| relations.check_datasets(&members))
}

fn root<'a>(contents: &'a Contents<'_>, options: &'a SaveOptions) -> Root<'a> {
    match (&contents.items[..], &options.name) {
        ([(None, _)], None) => Root::Array,
        ([(None, _)], Some(name)) => Root::Holding(name),
        _ => Root::Group(contents.whole.as_ref()),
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
