//! What goes into a file.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use restride::{Chain, DynView, Source};

use crate::zarr::Names;
use crate::{ArrayFile, FileView, Format, StoredArray};

/// One array to save, made from a reference to any of these:
///
/// | from | saved |
/// |---|---|
/// | a view or an array in memory | in the order that the options ask for |
/// | a [`FileView`] | likewise, and opaque elements keep their description |
/// | a [`StoredArray`] | as it is: the same bytes in the same order, if the format allows |
#[derive(Clone)]
pub struct Item<'a>(pub(super) Kind<'a>);

#[derive(Clone)]
pub(super) enum Kind<'a> {
    Memory(Box<DynView<'a>>),
    File(Box<FileView>),
    Stored(StoredArray),
}

impl Item<'_> {
    /// There is none for an array that is saved as it is.
    pub(super) fn chain(&self) -> Option<&Chain> {
        match &self.0 {
            Kind::Memory(view) => Some(view.chain()),
            Kind::File(view) => Some(&view.chain),
            Kind::Stored(_) => None,
        }
    }

    pub(super) fn view(&self) -> Option<&FileView> {
        if let Kind::File(view) = &self.0 { Some(view) } else { None }
    }

    /// Whether it has a stored array's elements, each at its position.
    pub(super) fn is_unchanged(&self) -> bool {
        let Some(view) = self.view() else { return self.stored().is_some() };
        let is_same =
            |whole: Chain| whole.shape() == view.shape() && whole.strides() == view.chain.strides();
        view.stored.chain().is_ok_and(is_same)
    }

    /// The names of its axes, if any has one.
    pub(super) fn names(&self) -> Option<Names> {
        let stored = self.stored()?.dimension_names();
        match self.view() {
            // A scalar's empty list tells xarray that it is a variable.
            Some(view) if view.shape().is_empty() => stored.map(|_| Vec::new()),
            Some(view) => view.dimension_names(),
            None => stored.map(<[_]>::to_vec),
        }
    }

    pub(super) fn stored(&self) -> Option<&StoredArray> {
        match &self.0 {
            Kind::Memory(_) => None,
            Kind::File(view) => Some(&view.stored),
            Kind::Stored(stored) => Some(stored),
        }
    }
}

impl fmt::Debug for Item<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.stored().map(StoredArray::path);
        f.debug_struct("Item").field("path", &path).field("chain", &self.chain()).finish()
    }
}

impl<'a, S: Source> From<&'a S> for Item<'a> {
    fn from(source: &'a S) -> Self {
        Self(Kind::Memory(DynView::of(source).into()))
    }
}

impl From<&FileView> for Item<'_> {
    fn from(view: &FileView) -> Self {
        Self(Kind::File(view.clone().into()))
    }
}

impl From<&StoredArray> for Item<'_> {
    fn from(stored: &StoredArray) -> Self {
        Self(Kind::Stored(stored.clone()))
    }
}

/// The arrays and the metadata of a file to be saved. It holds no data.
///
/// Made from one [`Item`], it has that array, without a name yet, and the metadata of the file that
/// the array is from. Made from an [`ArrayFile`], it has all that the file has.
///
/// ```
/// use restride::View;
/// use restride_io::{ArrayFile, Contents, SaveOptions};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("model.safetensors");
/// let weight = View::from_slice(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3])?;
/// let bias = View::from_slice(&[0.5f32, 0.25], [2])?;
/// let mut contents = Contents::new();
/// contents.insert("fc.weight", &weight).insert("fc.bias", &bias);
/// SaveOptions::new().save(contents, &path)?;
///
/// // Transpose the weights, and keep the rest.
/// let file = ArrayFile::open(&path)?;
/// let mut contents = Contents::from(&file);
/// for array in file.matching(&["*.weight"])? {
///     let view = array.view()?.steps(|chain| chain.permute([1, 0]))?;
///     contents.insert(array.name().unwrap(), &view);
/// }
/// SaveOptions::new().force(true).save(contents, &path)?;
/// assert_eq!(ArrayFile::open(&path)?.array(Some("fc.weight"))?.shape(), [3, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Contents<'a> {
    pub(super) items: Vec<(Option<Arc<str>>, Item<'a>)>,
    places: HashMap<Arc<str>, usize>,
    pub(super) metadata: BTreeMap<String, String>,
    /// The file that all this came from. If it is a zip archive, it may have other members too.
    pub(super) whole: Option<ArrayFile>,
}

impl<'a> Contents<'a> {
    /// No arrays and no metadata.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an array at the end, or puts it in the place of the one that has this name.
    pub fn insert(&mut self, name: impl Into<String>, array: impl Into<Item<'a>>) -> &mut Self {
        let name = Arc::<str>::from(name.into());
        let place = *self.places.entry(name.clone()).or_insert(self.items.len());
        match self.items.get_mut(place) {
            Some((_, item)) => *item = array.into(),
            None => self.items.push((Some(name), array.into())),
        }
        self
    }

    /// The `__metadata__` of a .safetensors file, or the attributes of a Zarr store's root that
    /// are text. Other formats leave it out.
    pub fn metadata_mut(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.metadata
    }

    /// The array, if there is just one and it has no name yet.
    pub(super) fn lone(&self) -> Option<&Item<'a>> {
        if let [(None, item)] = &self.items[..] { Some(item) } else { None }
    }

    /// These contents with a lone Zarr array's attributes that are text among the metadata, if the
    /// format has room for those and for no others.
    pub(super) fn with_text_attributes(&self, format: Format) -> Option<Self> {
        let array = self.lone()?.stored()?.store().filter(|_| format == Format::Safetensors)?;
        let mut all = self.clone();
        all.metadata.extend(array.attributes.text_values());
        Some(all)
    }

    /// The arrays of files that the items are made from.
    pub(super) fn stored(&self) -> impl Iterator<Item = &StoredArray> {
        self.items.iter().filter_map(|(_, item)| item.stored())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }
}

impl fmt::Debug for Contents<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Contents");
        fields.field("items", &self.items).field("metadata", &self.metadata).finish_non_exhaustive()
    }
}

impl<'a, I: Into<Item<'a>>> From<I> for Contents<'a> {
    fn from(array: I) -> Self {
        let item = array.into();
        let metadata = item.stored().map(|stored| stored.file.metadata.clone()).unwrap_or_default();
        Self { items: vec![(None, item)], metadata, ..Self::default() }
    }
}

impl From<&ArrayFile> for Contents<'_> {
    fn from(file: &ArrayFile) -> Self {
        let (metadata, whole) = (file.metadata().clone(), Some(file.clone()));
        let mut contents = Self { metadata, whole, ..Self::default() };
        for array in file.arrays() {
            match array.name() {
                Some(name) => _ = contents.insert(name, array),
                None => contents.items.push((None, array.into())),
            }
        }
        contents
    }
}
