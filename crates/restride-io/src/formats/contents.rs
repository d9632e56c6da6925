//! What goes into a file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use restride::{AnyView, Constant};

use super::catalog::chunked::Names;
use super::catalog::file::ArrayFile;
use super::catalog::stored::StoredArray;
use super::catalog::view::FileView;
use super::descr::Descr;
use crate::error::{Quoted, Result};

/// One array to save or to read, made from a reference to any of these:
///
/// | from | saved |
/// |---|---|
/// | a view or an array in memory | in the order that the options ask for |
/// | a [`FileView`] | likewise, and opaque elements keep their description |
/// | an [`AnyView`], such as a join of files | likewise |
/// | a [`StoredArray`] | as it is: the same bytes in the same order, if the format allows |
#[derive(Clone)]
pub struct Item<'a> {
    /// There is none for an array that is saved as it is.
    pub(crate) view: Option<Box<AnyView<'a>>>,
    /// The array that it is made from, if that is one array in a file.
    pub(crate) stored: Option<StoredArray>,
    /// What the caller says that its opaque elements are.
    pub(crate) descr: Option<Box<Descr>>,
    /// As in a [`FileView`].
    names: Option<Arc<[Option<String>]>>,
    origins: Option<Arc<[Option<usize>]>>,
    pub(crate) labels: Option<Arc<Labels>>,
}

/// What the caller says of an array in a Zarr store.
#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub names: Option<Names>,
    /// The text of a JSON object.
    pub attributes: Option<String>,
    pub fill: Option<Constant>,
}

impl Labels {
    /// Whether another format would lose them. It may drop names, as it does those of a source.
    pub fn needs_a_store(&self) -> bool {
        self.attributes.is_some() || self.fill.is_some()
    }
}

impl<'a> Item<'a> {
    fn of(view: AnyView<'a>) -> Self {
        let stored = view.backing().and_then(StoredArray::of).cloned();
        Self {
            view: Some(Box::new(view)),
            stored,
            descr: None,
            names: None,
            origins: None,
            labels: None,
        }
    }

    /// Whether it is a view that has no elements.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.view.as_ref().is_some_and(|view| view.size() == 0)
    }

    /// Says what the opaque elements of a view are, as [`SaveOptions::descr`](crate::SaveOptions::descr)
    /// does for all.
    #[must_use]
    pub fn descr(self, descr: Descr) -> Self {
        Self { descr: Some(descr.into()), ..self }
    }

    fn labelled(mut self, change: impl FnOnce(&mut Labels)) -> Self {
        change(Arc::make_mut(self.labels.get_or_insert_default()));
        self
    }

    /// Names its axes in a Zarr store, whatever its source calls them. Saving fails unless there is a
    /// name or none for each axis.
    #[must_use]
    pub fn dimension_names(self, names: impl IntoIterator<Item = Option<String>>) -> Self {
        self.labelled(|own| own.names = Some(names.into_iter().collect()))
    }

    /// Adds to its attributes in a Zarr store, from the text of a JSON object.
    #[must_use]
    pub fn attributes(self, json: impl Into<String>) -> Self {
        self.labelled(|own| own.attributes = Some(json.into()))
    }

    /// What a Zarr store gives for a chunk that it lacks. A chunk that holds nothing else is not written.
    #[must_use]
    pub fn fill_value(self, value: impl Into<Constant>) -> Self {
        self.labelled(|own| own.fill = Some(value.into()))
    }

    /// Its elements. It is an error if it is a stored array that cannot be viewed.
    pub(crate) fn into_view(self) -> Result<AnyView<'a>> {
        match (self.view, self.stored) {
            (Some(view), _) => Ok(*view),
            (None, stored) => {
                Ok(stored.expect("an item without a view is a stored array").view()?.into())
            }
        }
    }

    pub(crate) fn file_view(&self) -> Option<FileView> {
        let (stored, chain) = (self.stored.clone()?, self.view.as_ref()?.chain().clone());
        Some(FileView { stored, chain, names: self.names.clone(), origins: self.origins.clone() })
    }

    /// The array that it is made from, or that its first part is.
    fn first(&self) -> Option<&StoredArray> {
        self.stored.as_ref().or_else(|| StoredArray::of(self.view.as_ref()?.first_backing()))
    }
}

impl fmt::Debug for Item<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.first().map(StoredArray::path);
        f.debug_struct("Item").field("path", &path).field("view", &self.view).finish()
    }
}

impl<'a, 'v, V> From<&'v V> for Item<'a>
where
    &'v V: Into<AnyView<'a>>,
{
    fn from(view: &'v V) -> Self {
        Self::of(view.into())
    }
}

impl From<&FileView> for Item<'_> {
    fn from(view: &FileView) -> Self {
        let (names, origins) = (view.names.clone(), view.origins.clone());
        Self { names, origins, ..Self::of(view.clone().into()) }
    }
}

impl From<&StoredArray> for Item<'_> {
    fn from(stored: &StoredArray) -> Self {
        Self {
            view: None,
            stored: Some(stored.clone()),
            descr: None,
            names: None,
            origins: None,
            labels: None,
        }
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
    pub(crate) items: Vec<(Option<Arc<str>>, Item<'a>)>,
    places: HashMap<Arc<str>, usize>,
    pub(crate) metadata: BTreeMap<String, String>,
    /// The file that all this came from. If it is a zip archive, it may have other members too.
    pub(crate) whole: Option<ArrayFile>,
    /// The text of a JSON object, by the path of its group.
    pub(crate) attributes: BTreeMap<String, String>,
    /// See [`moved_together`](Self::moved_together).
    pub(crate) moved: Option<HashSet<String>>,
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

    /// Gives each named array the name that `rename` makes of its own, or leaves it out if that gives none.
    /// It is an error, and nothing changes, if two would have one name.
    pub fn rename(
        &mut self,
        mut rename: impl FnMut(&str) -> Option<String>,
    ) -> Result<(), restride::Error> {
        let (mut items, mut places) = (Vec::new(), HashMap::<Arc<str>, usize>::new());
        let mut old_names = Vec::new();
        for (old, item) in &self.items {
            let name = match old {
                Some(old) => match rename(old) {
                    Some(new) => Some(Arc::<str>::from(new)),
                    None => continue,
                },
                None => None,
            };
            if let Some((new, earlier)) =
                name.as_ref().and_then(|it| Some((it, places.insert(it.clone(), items.len())?)))
            {
                let [first, second] =
                    [old_names[earlier], old.as_deref()].map(|it| Quoted(it.unwrap_or_default()));
                let reason =
                    format_args!("{first} and {second} would both be named {}", Quoted(new));
                return Err(restride::Error::invalid("renaming", reason));
            }
            old_names.push(old.as_deref());
            items.push((name, item.clone()));
        }
        (self.items, self.places) = (items, places);
        Ok(())
    }

    /// The `__metadata__` of a .safetensors file, or the attributes of a Zarr store's root that
    /// are text. Other formats leave it out.
    pub fn metadata_mut(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.metadata
    }

    /// Adds to the attributes of a group in a Zarr store, from the text of a JSON object. The root's path
    /// is empty.
    pub fn attributes(&mut self, group: impl Into<String>, json: impl Into<String>) -> &mut Self {
        self.attributes.insert(group.into(), json.into());
        self
    }

    /// Vouches that only positions of the axes with these names have moved, and alike in every array.
    /// The positions of a join cannot be traced, so its coordinates would otherwise be refused.
    #[doc(hidden)]
    pub fn moved_together(&mut self, axes: HashSet<String>) {
        self.moved = Some(axes);
    }

    /// The array, if there is just one and it has no name yet.
    pub(crate) fn lone(&self) -> Option<&Item<'a>> {
        if let [(None, item)] = &self.items[..] { Some(item) } else { None }
    }

    /// These contents with a lone Zarr array's attributes that are text among the metadata.
    pub(crate) fn with_text_attributes(&self) -> Option<Self> {
        let array = self.lone()?.stored.as_ref()?.store()?;
        let mut all = self.clone();
        all.metadata.extend(array.attributes.text_values());
        Some(all)
    }

    /// The Zarr group that all this came from.
    pub(crate) fn group(&self) -> Option<&ArrayFile> {
        self.whole.as_ref().filter(|whole| whole.file.groups.is_some())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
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
        let metadata = item.first().map(|stored| stored.file.metadata.clone()).unwrap_or_default();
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
