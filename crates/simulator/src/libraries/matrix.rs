//! A view of a matrix in simulated memory, and the arithmetic that the libraries share.

use crate::error::{Error, Result};

/// Views may alias, as a library's operands may, so no reference to an entry is ever made.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    first: *mut f64,
    pub rows: usize,
    pub columns: usize,
    steps: [isize; 2],
}

// SAFETY: the entries are only touched under the machine's lock.
unsafe impl Send for Matrix {}

/// `cublasFillMode_t`: the triangle that a call reads or writes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Triangle {
    Lower,
    Upper,
}

impl Triangle {
    pub fn new(fill_mode: u32) -> Result<Self> {
        match fill_mode {
            0 => Ok(Self::Lower),
            1 => Ok(Self::Upper),
            _ => Err(Error::invalid(format!("there is no fill mode {fill_mode}"))),
        }
    }

    /// The same entries, seen in the transpose if `transposed`.
    pub fn transposed_if(self, transposed: bool) -> Self {
        if (self == Self::Lower) != transposed { Self::Lower } else { Self::Upper }
    }

    fn holds(self, i: usize, j: usize) -> bool {
        if self == Self::Lower { i >= j } else { i <= j }
    }
}

impl Matrix {
    /// # Safety
    /// Every entry must be aligned, and valid whenever the view is read or written.
    pub unsafe fn new(first: *mut f64, [rows, columns]: [usize; 2], steps: [isize; 2]) -> Self {
        Self { first, rows, columns, steps }
    }

    pub fn transposed_if(self, transposed: bool) -> Self {
        let Self { first, rows, columns, steps: [down, across] } = self;
        let transpose = Self { first, rows: columns, columns: rows, steps: [across, down] };
        if transposed { transpose } else { self }
    }

    fn entry(self, i: usize, j: usize) -> *mut f64 {
        assert!(i < self.rows && j < self.columns);
        self.first.wrapping_offset(i as isize * self.steps[0] + j as isize * self.steps[1])
    }

    pub fn get(self, i: usize, j: usize) -> f64 {
        // SAFETY: the entry is in the view.
        unsafe { self.entry(i, j).read() }
    }

    pub fn set(self, i: usize, j: usize, value: f64) {
        // SAFETY: the entry is in the view.
        unsafe { self.entry(i, j).write(value) }
    }

    /// Every position, column by column.
    pub fn positions(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.columns).flat_map(move |j| (0..self.rows).map(move |i| (i, j)))
    }

    /// `self = alpha a b + beta self`, in one triangle or everywhere. What a zero scales is not read.
    pub fn add_product(self, part: Option<Triangle>, [alpha, beta]: [f64; 2], a: Self, b: Self) {
        let depth = if alpha == 0.0 { 0 } else { a.columns };
        for (i, j) in self.positions().filter(|&(i, j)| part.is_none_or(|p| p.holds(i, j))) {
            let sum = (0..depth).fold(0.0, |sum, k| sum + a.get(i, k) * b.get(k, j));
            let old = if beta == 0.0 { 0.0 } else { beta * self.get(i, j) };
            self.set(i, j, alpha * sum + old);
        }
    }

    /// `self = a⁻¹ self`, reading only that triangle of `a`.
    pub fn solve_triangular(self, a: Self, triangle: Triangle, has_unit_diagonal: bool) {
        let n = self.rows;
        for (step, j) in self.positions() {
            let (i, known) = match triangle {
                Triangle::Lower => (step, 0..step),
                Triangle::Upper => (n - 1 - step, n - step..n),
            };
            let rest = known.fold(self.get(i, j), |rest, k| rest - a.get(i, k) * self.get(k, j));
            self.set(i, j, if has_unit_diagonal { rest } else { rest / a.get(i, i) });
        }
    }
}
