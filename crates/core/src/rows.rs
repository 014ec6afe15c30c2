//! Borrowed rows of a set of columns, wherever their memory lies.
//!
//! A view is a range of rows and a table of pointers, so that cutting one for a chunk allocates nothing.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use crate::array::{typed, typed_mut};
use crate::{Array, ArrayRef, DType, Element, Layout, Leaf, Result, Value, bail};

/// Room for the view of one agent's columns, so that taking one allocates nothing.
pub type AgentTable = smallvec::SmallVec<[RawColumn; 4]>;

/// Where one column starts, and what a row of it is.
#[derive(Clone, Copy, Debug)]
pub struct RawColumn {
    start: *mut u8,
    row_bytes: usize,
    /// `None` for a column of [`Value`]s.
    dtype: Option<DType>,
}

// SAFETY: this is only an address. Views, which carry the borrows, are the only way to follow it.
unsafe impl Send for RawColumn {}
// SAFETY: as above.
unsafe impl Sync for RawColumn {}

impl RawColumn {
    /// The column of a leaf, starting at `start`: elements, or one [`Value`] a row if it has no dtype.
    #[inline]
    pub fn new(leaf: &Leaf, start: *mut u8) -> Self {
        let row_bytes = if leaf.dtype.is_some() { leaf.row_bytes } else { size_of::<Value>() };
        Self { start, row_bytes, dtype: leaf.dtype }
    }
}

/// Some rows of every column of a batch, to read. Row `i` belongs to env `i`.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    columns: &'a [RawColumn],
    first: usize,
    len: usize,
}

/// Some rows of every column of a batch, to write. What they held before is arbitrary.
pub struct RowsMut<'a> {
    rows: Rows<'a>,
    exclusive: PhantomData<&'a mut [u8]>,
}

impl<'a> Rows<'a> {
    /// No columns: the actions of orders in which no env steps.
    pub const NONE: Rows<'static> = Rows { columns: &[], first: 0, len: 0 };

    /// Views memory that something else owns.
    ///
    /// # Safety
    /// Every column must start at `len` aligned rows that nothing writes during `'a`.
    #[inline]
    pub unsafe fn from_raw(columns: &'a [RawColumn], len: usize) -> Self {
        Self { columns, first: 0, len }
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

    /// The number of columns.
    #[inline]
    pub fn leaves(&self) -> usize {
        self.columns.len()
    }

    /// Fewer rows.
    #[inline(always)]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.len, "rows out of range");
        Self { columns: self.columns, first: self.first + rows.start, len: rows.end - rows.start }
    }

    /// One row of `layout` within our `row`: from our leaf `first_leaf` on, the `index`th of each leaf's
    /// equal parts. This is how an agent sees its share of a world.
    #[inline]
    pub(crate) fn part(
        &self,
        row: usize,
        first_leaf: usize,
        index: usize,
        layout: &Layout,
        table: &'a mut AgentTable,
    ) -> Self {
        let whole = self.slice(row..row + 1);
        table.clear();
        for (at, leaf) in (first_leaf..).zip(layout.leaves()) {
            let (column, part) = (whole.columns[at], RawColumn::new(leaf, whole.span(at).0));
            let end = (index + 1).saturating_mul(part.row_bytes);
            assert!(part.dtype == column.dtype && end <= column.row_bytes, "the part lies outside the row");
            table.push(RawColumn { start: part.start.wrapping_add(end - part.row_bytes), ..part });
        }
        Self { columns: table, first: 0, len: 1 }
    }

    /// The rows of worlds with a stacked agent axis, as one row of `layout` for each agent.
    #[inline]
    pub(crate) fn by_agent(&self, agents: usize, layout: &Layout, table: &'a mut AgentTable) -> Self {
        if agents == 1 {
            return *self;
        }
        table.clear();
        for (at, leaf) in layout.leaves().iter().enumerate() {
            let (column, part) = (self.columns[at], RawColumn::new(leaf, self.span(at).0));
            assert!(
                part.dtype == column.dtype && part.row_bytes * agents == column.row_bytes,
                "agents fill the row"
            );
            table.push(part);
        }
        Self { columns: table, first: 0, len: self.len * agents }
    }

    /// The address and size of a column's bytes. A column of values has none.
    #[inline(always)]
    fn span(&self, leaf: usize) -> (*mut u8, usize) {
        let column = &self.columns[leaf];
        let start = column.start.wrapping_add(self.first * column.row_bytes);
        (start, if column.dtype.is_some() { self.len * column.row_bytes } else { 0 })
    }

    /// The address and number of a column's values. A column of elements has none.
    #[inline]
    fn value_span(&self, leaf: usize) -> Option<(*mut Value, usize)> {
        self.columns[leaf].dtype.is_none().then(|| (self.span(leaf).0.cast(), self.len))
    }

    /// The bytes of a column; none if its values have no fixed size.
    #[inline(always)]
    pub fn bytes(&self, leaf: usize) -> &'a [u8] {
        let (start, len) = self.span(leaf);
        // SAFETY: the rows lie within those that `from_raw` was promised.
        unsafe { slice::from_raw_parts(start, len) }
    }

    /// The elements of a column, if they are of type `T`.
    #[inline(always)]
    pub fn get<T: Element>(&self, leaf: usize) -> Result<&'a [T]> {
        typed(self.columns[leaf].dtype, self.bytes(leaf))
    }

    /// The values of a column; none if they have a fixed size.
    pub fn values(&self, leaf: usize) -> &'a [Value] {
        // SAFETY: as in `bytes`, and a column without a dtype holds `Value`s.
        self.value_span(leaf).map_or(&[], |(start, len)| unsafe { slice::from_raw_parts(start, len) })
    }

    /// One row of one column, as a value.
    pub fn leaf_value(&self, layout: &Layout, leaf: usize, row: usize) -> Value {
        let (rows, Leaf { space, dtype, shape, .. }) = (self.slice(row..row + 1), &layout.leaves()[leaf]);
        let Some(dtype) = *dtype else { return rows.values(leaf)[0].clone() };
        let array = Array::from_ref(shape, ArrayRef { dtype, bytes: rows.bytes(leaf) });
        space.value_of(array.expect("the layout is that of the rows"))
    }

    /// One row, as a value of the whole space.
    pub fn value(&self, layout: &Layout, row: usize) -> Value {
        layout.join((0..self.leaves()).map(|leaf| self.leaf_value(layout, leaf, row)))
    }
}

impl<'a> RowsMut<'a> {
    /// Views memory that something else owns.
    ///
    /// # Safety
    /// Every column must start at `len` aligned rows that nothing else reads or writes during `'a`.
    #[inline]
    pub unsafe fn from_raw(columns: &'a [RawColumn], len: usize) -> Self {
        Self { rows: Rows { columns, first: 0, len }, exclusive: PhantomData }
    }

    /// The rows, to read.
    #[inline(always)]
    pub fn view(&self) -> Rows<'_> {
        self.rows
    }

    /// Fewer rows.
    #[inline(always)]
    pub fn slice(&mut self, rows: Range<usize>) -> RowsMut<'_> {
        RowsMut { rows: self.rows.slice(rows), exclusive: PhantomData }
    }

    /// As [`Rows::part`].
    #[inline]
    pub(crate) fn part<'t>(
        &'t mut self,
        row: usize,
        first_leaf: usize,
        index: usize,
        layout: &Layout,
        table: &'t mut AgentTable,
    ) -> RowsMut<'t> {
        RowsMut { rows: self.rows.part(row, first_leaf, index, layout, table), exclusive: PhantomData }
    }

    /// As [`Rows::by_agent`].
    #[inline]
    pub(crate) fn by_agent<'t>(
        &'t mut self,
        agents: usize,
        layout: &Layout,
        table: &'t mut AgentTable,
    ) -> RowsMut<'t> {
        RowsMut { rows: self.rows.by_agent(agents, layout, table), exclusive: PhantomData }
    }

    /// Splits off the first `len` rows.
    #[inline]
    pub fn take_front(&mut self, len: usize) -> RowsMut<'a> {
        let front = self.rows.slice(0..len);
        self.rows = self.rows.slice(len..self.rows.len);
        RowsMut { rows: front, exclusive: PhantomData }
    }

    /// The bytes of a column; none if its values have no fixed size.
    #[inline(always)]
    pub fn bytes_mut(&mut self, leaf: usize) -> &mut [u8] {
        let (start, len) = self.rows.span(leaf);
        // SAFETY: the rows lie within those that `from_raw` was promised, and no other view has them.
        unsafe { slice::from_raw_parts_mut(start, len) }
    }

    /// The elements of a column, if they are of type `T`.
    #[inline(always)]
    pub fn get_mut<T: Element>(&mut self, leaf: usize) -> Result<&mut [T]> {
        typed_mut(self.rows.columns[leaf].dtype, self.bytes_mut(leaf))
    }

    /// As [`RowsMut::get_mut`], for as long as the rows are borrowed.
    pub fn into_mut<T: Element>(self, leaf: usize) -> Result<&'a mut [T]> {
        let (start, len) = self.rows.span(leaf);
        // SAFETY: as in `bytes_mut`, and this view ends here.
        typed_mut(self.rows.columns[leaf].dtype, unsafe { slice::from_raw_parts_mut(start, len) })
    }

    /// The values of a column; none if they have a fixed size.
    #[inline]
    pub fn values_mut(&mut self, leaf: usize) -> &mut [Value] {
        let span = self.rows.value_span(leaf);
        // SAFETY: as in `bytes_mut`, and a column without a dtype holds `Value`s.
        span.map_or(&mut [], |(start, len)| unsafe { slice::from_raw_parts_mut(start, len) })
    }

    /// Copies rows of the same layout: those marked in `which`, or all.
    pub fn copy_from(&mut self, source: Rows, which: Option<&[bool]>) {
        if let Some(which) = which {
            for row in (0..which.len()).filter(|&row| which[row]) {
                self.slice(row..row + 1).copy_from(source.slice(row..row + 1), None);
            }
            return;
        }
        (0..source.leaves()).for_each(|leaf| self.copy_leaf(leaf, source));
    }

    /// Copies one column, which is of the same kind in both.
    #[inline]
    pub fn copy_leaf(&mut self, leaf: usize, source: Rows) {
        self.copy_column(leaf, source, leaf);
    }

    /// The same for a column that has another place in `source`.
    #[inline]
    pub(crate) fn copy_column(&mut self, leaf: usize, source: Rows, source_leaf: usize) {
        self.bytes_mut(leaf).copy_from_slice(source.bytes(source_leaf));
        for (value, source) in self.values_mut(leaf).iter_mut().zip(source.values(source_leaf)) {
            match source {
                Value::Text(text) => value.set_text(text),
                _ => *value = source.clone(),
            }
        }
    }

    /// Sets one row from a value of the whole space, converting numbers to each leaf's dtype. Axes of extent 1 do
    /// not count.
    pub fn set(&mut self, layout: &Layout, row: usize, value: &Value) -> Result<()> {
        let mut target = self.slice(row..row + 1);
        for (index, (leaf, part)) in layout.leaves().iter().zip(layout.split(value)?).enumerate() {
            let Some(dtype) = leaf.dtype else {
                target.values_mut(index)[0] = part.clone();
                continue;
            };
            let array = part.to_array(dtype).map_err(|error| leaf.blame(error))?;
            let counts = |extent: &&usize| **extent != 1;
            if !array.shape().iter().filter(counts).eq(leaf.shape.iter().filter(counts)) {
                let (wanted, shape) = (&leaf.shape, array.shape());
                bail!(FailedConversion, "expected shape {wanted:?} for {}, got shape {shape:?}", leaf.space);
            }
            if array.view().has_infinity() {
                let given = part.to_array(DType::Float64)?;
                if let Some(at) = given.view().overflows(array.view()).next() {
                    bail!(
                        FailedConversion,
                        "{:?} is too large for a {dtype}",
                        given.view().number(at).to_f64()
                    );
                }
            }
            target.bytes_mut(index).copy_from_slice(array.bytes());
        }
        Ok(())
    }
}
