//! Running means and variances, with the roundings of Gymnasium's `RunningMeanStd` on NumPy.

use num_traits::Float;

use crate::{Array, DType, Dict, Element, Result, bail};

/// `f32` or `f64`.
pub(super) trait Real: Element + Float {
    #[inline(always)]
    fn of(x: f64) -> Self {
        Self::from_number(crate::Number::Float(x)).unwrap_or_default()
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.to_number().to_f64()
    }
}

impl Real for f32 {}
impl Real for f64 {}

/// The weight of the prior, whose mean is zero and whose variance is one.
const PRIOR: f64 = 1e-4;

/// The sum of `term`s in NumPy's order along a contiguous axis: eight running sums in blocks of up to 128.
fn pairwise<T: Real>(values: &[T], term: impl Fn(T) -> T + Copy) -> T {
    if values.len() > 128 {
        let (front, back) = values.split_at(values.len() / 16 * 8);
        return pairwise(front, term) + pairwise(back, term);
    }
    let (blocks, rest) = values.as_chunks::<8>();
    let s = blocks
        .iter()
        .fold([T::zero(); 8], |sums, block| std::array::from_fn(|at| sums[at] + term(block[at])));
    let sum = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]));
    rest.iter().fold(sum, |sum, &x| sum + term(x))
}

/// Evaluates `$body` with `$width` as a constant where it is small, so that loops over a row unroll.
macro_rules! unrolled {
    ($width:ident => $body:expr) => {
        unrolled!($width => $body; 2 3 4 6 8)
    };
    ($width:ident => $body:expr; $($small:literal)+) => {
        match $width {
            $($small => {
                let $width = $small;
                $body
            })+
            _ => $body,
        }
    };
}
pub(super) use unrolled;

/// Writes `np.mean` and `np.var` of a batch along its first axis.
#[inline(always)]
pub(super) fn of_batch<T: Real>(batch: &[T], mean: &mut [T], var: &mut [T]) {
    #[inline(always)]
    fn average<T: Real>(batch: &[T], width: usize, centre: &[T], out: &mut [T], term: impl Fn(T, T) -> T) {
        let (centre, out) = (&centre[..width], &mut out[..width]);
        out.fill(T::zero());
        for row in batch.chunks_exact(width) {
            out.iter_mut()
                .zip(row)
                .zip(centre)
                .for_each(|((sum, &x), &centre)| *sum = *sum + term(x, centre));
        }
        out.iter_mut().for_each(|sum| *sum = *sum / T::of((batch.len() / width) as f64));
    }
    let (width, square) = (mean.len(), |x: T, mean: T| (x - mean) * (x - mean));
    if width == 1 {
        let rows = T::of(batch.len() as f64);
        mean[0] = pairwise(batch, |x| x) / rows;
        var[0] = pairwise(batch, |x| square(x, mean[0])) / rows;
        return;
    }
    unrolled!(width => {
        average(batch, width, var, mean, |x, _| x);
        average(batch, width, mean, var, square);
    });
}

/// The moments of all that has been seen, element by element.
#[derive(Clone)]
pub(super) struct Moments {
    pub mean: Vec<f64>,
    pub var: Vec<f64>,
    pub count: f64,
}

impl Moments {
    pub fn new(width: usize) -> Self {
        Self { mean: vec![0.0; width], var: vec![1.0; width], count: PRIOR }
    }

    /// Takes in a batch's moments for the elements from `first` on, computing in `T`. The caller then counts the rows.
    ///
    /// Gymnasium's prior has the type `P`, and the batch's moments have the type `B`.
    #[inline(always)]
    pub fn merge<T: Real, P: Real, B: Real>(&mut self, first: usize, mean: &[B], var: &[B], rows: usize) {
        let (count, batch, total) = (T::of(self.count), T::of(rows as f64), T::of(self.count + rows as f64));
        let held = if self.count == PRIOR { T::of(P::of(PRIOR).wide()) } else { count };
        let ours = self.mean[first..].iter_mut().zip(&mut self.var[first..]);
        for ((our_mean, our_var), (&mean, &var)) in ours.zip(mean.iter().zip(var)) {
            let delta = T::of(mean.wide()) - T::of(*our_mean);
            let squares = T::of(*our_var) * held + T::of((var * B::of(rows as f64)).wide());
            *our_mean = (T::of(*our_mean) + delta * batch / total).wide();
            *our_var = ((squares + delta * delta * count * batch / total) / total).wide();
        }
    }

    pub fn to_dict(&self, shape: &[usize]) -> Dict {
        let array = |values: &[f64]| Array::new(shape, values).unwrap_or_else(|_| values.into());
        Dict::new().with("count", self.count).with("mean", array(&self.mean)).with("var", array(&self.var))
    }

    /// Reads what `to_dict` wrote, or the same as lists.
    pub fn from_dict(dict: &Dict, width: usize) -> Result<Self> {
        let read = |key: &str| -> Result<Vec<f64>> {
            let values = dict.require(key)?.to_array(DType::Float64)?.as_slice::<f64>()?.to_vec();
            if values.len() != width {
                bail!(InvalidArgument, "the statistics have {} values of `{key}`, not {width}", values.len());
            }
            Ok(values)
        };
        let (mean, var, count) = (read("mean")?, read("var")?, dict.require("count")?.as_float()?);
        let are_finite = mean.iter().chain(&var).chain([&count]).all(|x| x.is_finite());
        if !are_finite || var.iter().chain([&count]).any(|&x| x < 0.0) {
            bail!(InvalidArgument, "the statistics must be finite, and `var` and `count` not negative");
        }
        Ok(Self { mean, var, count })
    }
}
