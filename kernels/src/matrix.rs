use std::slice::{ChunksExact, ChunksExactMut};

/// A row-major `f32` matrix with at least one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    width: usize,
    values: Vec<f32>,
}

impl Matrix {
    /// # Panics
    /// If `values` is not a whole number of rows.
    pub fn new(width: usize, values: Vec<f32>) -> Self {
        assert!(width > 0 && values.len().is_multiple_of(width), "not a whole number of rows");
        Self { width, values }
    }

    pub fn zeros(height: usize, width: usize) -> Self {
        Self::new(width, vec![0.0; height * width])
    }

    /// # Panics
    /// If a row is not `width` long.
    pub fn from_rows(width: usize, rows: impl IntoIterator<Item = impl AsRef<[f32]>>) -> Self {
        let rows = rows.into_iter();
        let mut matrix = Self::new(width, Vec::with_capacity(rows.size_hint().0 * width));
        rows.for_each(|row| matrix.push(row.as_ref()));
        matrix
    }

    /// # Panics
    /// If the row is not as long as the others.
    pub fn push(&mut self, row: &[f32]) {
        assert_eq!(row.len(), self.width, "a row has the wrong width");
        self.values.extend_from_slice(row);
    }

    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn rows(&self) -> ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width)
    }

    pub fn rows_mut(&mut self) -> ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.width)
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    pub fn into_values(self) -> Vec<f32> {
        self.values
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }
}
