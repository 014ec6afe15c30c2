//! NumPy's sums, norms and clips, with its rounding.

use std::ops::{Add, Mul};

/// `np.sum` of `term` of at most 128 `numbers`. From eight on it keeps eight partial sums.
#[inline]
fn sum_of<T: Copy + Default + Add<Output = T>>(numbers: &[T], term: impl Fn(T) -> T) -> T {
    let (groups, rest) = numbers.as_chunks::<8>();
    let add = |sums: [T; 8], group: &[T; 8]| std::array::from_fn(|place| sums[place] + term(group[place]));
    let [a, b, c, d, e, f, g, h] = groups.iter().fold([T::default(); 8], add);
    rest.iter().fold(((a + b) + (c + d)) + ((e + f) + (g + h)), |total, &number| total + term(number))
}

#[inline]
pub fn sum(numbers: &[f64]) -> f64 {
    sum_of(numbers, |number| number)
}

/// `np.sum(np.square(numbers))`.
#[inline]
pub fn sum_of_squares<T: Copy + Default + Add<Output = T> + Mul<Output = T>>(numbers: &[T]) -> T {
    sum_of(numbers, |number| number * number)
}

/// `np.linalg.norm` of two or three numbers, where OpenBLAS does not fuse its multiplications and additions.
#[inline]
pub fn norm(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |total, number| total + number * number).sqrt()
}

/// Bounds that an argument gives.
#[derive(Clone, Copy, Default)]
pub struct Bounds(pub f64, pub f64);

impl Bounds {
    /// `np.clip`, which keeps a NaN, and lets the upper bound win over the lower.
    #[inline]
    pub fn clip(self, number: f64) -> f64 {
        let raised = if number < self.0 { self.0 } else { number };
        if raised > self.1 { self.1 } else { raised }
    }

    #[inline]
    pub fn strictly_contain(self, number: f64) -> bool {
        self.0 < number && number < self.1
    }

    /// `np.sum(np.square(np.clip(numbers)))`.
    #[inline]
    pub fn sum_of_clipped_squares(self, numbers: &[f64]) -> f64 {
        sum_of(numbers, |number| self.clip(number) * self.clip(number))
    }
}
