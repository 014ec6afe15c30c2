//! A batch of values of one space, one contiguous column for each leaf.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Element, FromValue, Generator, Layout, RawColumn, Result, Rows, RowsMut, Space, Value, bail};

/// The observations or actions of many envs. Each column has the env index first, in its leaf's dtype.
///
/// ```
/// # use envyard_core::{Columns, Dict, Layout, Space};
/// let space = Space::dict([("goal", Space::uniform(&[2], 0f32, 9.0)), ("room", Space::discrete(4))]);
/// let seen = [1, 3].map(|room| Dict::new().with("goal", [0.5, 2.0]).with("room", room).into());
/// let batch = Columns::from_values(&Layout::new(space)?.into(), &seen)?;
/// assert_eq!(batch.leaf::<i64>("room")?, [1, 3]);
/// assert_eq!(batch.row_at::<f32>(0, "goal")?, [0.5, 2.0]);
/// assert_eq!(batch.read_at::<usize>(1, "room")?, 3);
/// # Ok::<(), envyard_core::Error>(())
/// ```
pub struct Columns {
    layout: Arc<Layout>,
    len: usize,
    raw: Vec<RawColumn>,
    /// Owns what `raw` points to, and is not touched again until it is dropped.
    _storage: Vec<(Vec<u64>, Vec<Value>)>,
}

impl Columns {
    /// `len` rows of zeros.
    pub fn zeros(layout: &Arc<Layout>, len: usize) -> Self {
        let (mut raw, mut storage) = (Vec::new(), Vec::new());
        for leaf in layout.leaves() {
            let bytes = leaf.row_bytes.checked_mul(len).expect("the batch fits in memory");
            let mut words = vec![0u64; bytes.div_ceil(8)];
            let mut values = vec![Value::None; if leaf.dtype.is_some() { 0 } else { len }];
            let start =
                if leaf.dtype.is_some() { words.as_mut_ptr().cast() } else { values.as_mut_ptr().cast() };
            raw.push(RawColumn::new(leaf, start));
            storage.push((words, values));
        }
        Self { layout: layout.clone(), len, raw, _storage: storage }
    }

    /// One row for each value.
    pub fn from_values(layout: &Arc<Layout>, values: &[Value]) -> Result<Self> {
        let mut columns = Self::zeros(layout, values.len());
        values.iter().enumerate().try_for_each(|(row, value)| columns.rows_mut().set(layout, row, value))?;
        Ok(columns)
    }

    /// The space of a row, and its leaves.
    #[inline]
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// All rows.
    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        // SAFETY: `_storage` holds `len` aligned rows for each column, and `self` is borrowed.
        unsafe { Rows::from_raw(&self.raw, self.len) }
    }

    /// All rows, to write.
    #[inline]
    pub fn rows_mut(&mut self) -> RowsMut<'_> {
        // SAFETY: as in `rows`, and the borrow is exclusive.
        unsafe { RowsMut::from_raw(&self.raw, self.len) }
    }

    /// All elements of a space with one leaf, env after env.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.rows().get(self.only_leaf()?)
    }

    fn only_leaf(&self) -> Result<usize> {
        if self.raw.len() != 1 {
            bail!(
                WrongType,
                "{} has {} leaves; ask for one by its path",
                self.layout.space(),
                self.raw.len()
            );
        }
        Ok(0)
    }

    fn row_of(&self, env: usize) -> Result<Rows<'_>> {
        if env >= self.len {
            bail!(InvalidArgument, "there is no env {env} among {}", self.len);
        }
        Ok(self.rows().slice(env..env + 1))
    }

    /// One env's elements in a space with one leaf, with no copy. `T` must be their type.
    pub fn row<T: Element>(&self, env: usize) -> Result<&[T]> {
        self.row_of(env)?.get(self.only_leaf()?)
    }

    /// The same for the leaf at a path such as `"camera.left"` or `"0"`.
    pub fn row_at<T: Element>(&self, env: usize, path: &str) -> Result<&[T]> {
        self.row_of(env)?.get(self.layout.find(path)?)
    }

    /// A copy of one env's value as a type of Rust's, such as `usize` or `[f32; 4]`. See [`FromValue`].
    pub fn read<T: FromValue>(&self, env: usize) -> Result<T> {
        self.row_of(env)?.value(&self.layout, 0).read()
    }

    /// The same for the part at a path such as `"camera.left"` or `"0"`.
    pub fn read_at<T: FromValue>(&self, env: usize, path: &str) -> Result<T> {
        let (row, layout) = (self.row_of(env)?, &*self.layout);
        match layout.leaves().iter().position(|leaf| leaf.path == path) {
            Some(at) => row.leaf_value(layout, at, 0).read().map_err(|it| layout.leaves()[at].blame(it)),
            None => row.value(layout, 0).read_at(path),
        }
    }

    /// All elements of the leaf at a path such as `"camera.left"` or `"0"`, env after env.
    pub fn leaf<T: Element>(&self, path: &str) -> Result<&[T]> {
        self.rows().get(self.layout.find(path)?)
    }

    /// One env's text in the leaf at a path. Panics if there is no such row.
    pub fn text(&self, path: &str, row: usize) -> Result<&str> {
        match self.rows().slice(row..row + 1).values(self.layout.find(path)?) {
            [value] => value.as_str(),
            _ => bail!(WrongType, "the leaf {path:?} holds numbers, not text"),
        }
    }

    /// One env's value. Panics if there is no such row.
    pub fn value(&self, row: usize) -> Value {
        self.rows().value(&self.layout, row)
    }

    /// Replaces every row by a random value of the space.
    pub fn sample(&mut self, rng: &mut Generator) -> Result<()> {
        let layout = self.layout.clone();
        let mut rows = self.rows_mut();
        for (index, leaf) in layout.leaves().iter().enumerate() {
            leaf.space.sample_into(rng, rows.bytes_mut(index));
            for value in rows.values_mut(index) {
                *value = leaf.space.sample(rng)?;
            }
        }
        Ok(())
    }

    fn values(&self) -> Vec<Value> {
        (0..self.len).map(|row| self.value(row)).collect()
    }
}

impl Clone for Columns {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(&self.layout, self.len);
        copy.rows_mut().copy_from(self.rows(), None);
        copy
    }
}

/// Columns are equal when their bytes are, so NaN equals itself.
impl PartialEq for Columns {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.rows(), other.rows());
        let same = |leaf| ours.bytes(leaf) == theirs.bytes(leaf) && ours.values(leaf) == theirs.values(leaf);
        self.len == other.len && self.layout == other.layout && (0..self.raw.len()).all(same)
    }
}

impl fmt::Debug for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Value::List(self.values()))
    }
}

#[derive(Serialize, Deserialize)]
struct Written {
    space: Space,
    rows: Vec<Value>,
}

impl Serialize for Columns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Written { space: self.layout.space().clone(), rows: self.values() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Columns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Written { space, rows } = Written::deserialize(deserializer)?;
        let columns = Layout::new(space).and_then(|layout| {
            layout.check_batch(rows.len())?;
            Self::from_values(&Arc::new(layout), &rows)
        });
        columns.map_err(de::Error::custom)
    }
}

/// Columns whose elements lie in bytes that another process shares. Values of no fixed size stay on our side.
pub struct SharedColumns {
    raw: Vec<RawColumn>,
    len: usize,
    _values: Vec<Vec<Value>>,
}

impl SharedColumns {
    /// Where each leaf's column starts, on a cache line of its own, and then where the last ends.
    pub fn offsets(layout: &Layout, len: usize) -> Vec<usize> {
        let sizes = layout.leaves().iter().map(|leaf| (leaf.row_bytes * len).next_multiple_of(128));
        sizes.chain([0]).scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect()
    }

    /// Lays the columns out from `start` on.
    ///
    /// # Safety
    /// `start` must be aligned to eight bytes, and the bytes up to the last of the offsets must outlive the columns.
    /// Nothing else may use them while the [rows](SharedColumns::rows_mut) are borrowed.
    pub unsafe fn new(layout: &Layout, len: usize, start: *mut u8) -> Self {
        let mut values = Vec::new();
        let column = |(leaf, offset): (&crate::Leaf, usize)| match leaf.dtype {
            Some(_) => RawColumn::new(leaf, start.wrapping_add(offset)),
            None => RawColumn::new(leaf, values.push_mut(vec![Value::None; len]).as_mut_ptr().cast()),
        };
        let raw = layout.leaves().iter().zip(Self::offsets(layout, len)).map(column).collect();
        Self { raw, len, _values: values }
    }

    /// All rows.
    #[inline]
    pub fn rows_mut(&mut self) -> RowsMut<'_> {
        // SAFETY: the columns lie in `_values`, or in the bytes that `new` was promised.
        unsafe { RowsMut::from_raw(&self.raw, self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_of_shared_columns_write_only_their_own_rows() {
        let layout = Arc::new(
            Layout::new(Space::Tuple(vec![Space::discrete(9), Space::bounded([0.0; 3], [9.0; 3])])).unwrap(),
        );
        let mut source = Columns::zeros(&layout, 5);
        source.sample(&mut Generator::new(0)).unwrap();
        assert_eq!(SharedColumns::offsets(&layout, 5), [0, 128, 256]);
        let mut words = [0u64; 32];
        // SAFETY: the words are aligned, cover the last offset, and are not used again.
        let mut shared = unsafe { SharedColumns::new(&layout, 5, words.as_mut_ptr().cast()) };
        let mut rest = shared.rows_mut();
        let mut front = rest.take_front(2);
        rest.copy_from(source.rows().slice(2..5), Some(&[true, false, true]));
        front.slice(1..2).copy_from(source.rows().slice(1..2), None);
        let zero = Columns::zeros(&layout, 1).value(0);
        for (row, is_written) in [false, true, true, false, true].into_iter().enumerate() {
            let expected = if is_written { source.value(row) } else { zero.clone() };
            assert_eq!(shared.rows_mut().view().value(&layout, row), expected);
        }
    }
}
