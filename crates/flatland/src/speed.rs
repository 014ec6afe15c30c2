//! Exact speeds, in cells per step.

use num_rational::{BigRational, Ratio};
use num_traits::ToPrimitive;

use crate::error::{Error, Result};

/// A speed, a change of speed or a part of a cell.
pub type Fraction = Ratio<i64>;

/// Reads a float as the reference does: within 0.01 of 1/n it is 1/n, otherwise it is its shortest decimal.
pub fn fraction_from_float(value: f64) -> Result<Fraction> {
    let unusable = || Error::Parameters(format!("{value} cannot be used as a speed"));
    let size = value.abs();
    if size.is_nan() || size > 1e6 {
        return Err(unusable());
    }
    let (whole, part) = (Fraction::from_integer(size as i64), size % 1.0);
    let divisor = (1.0 / part).round_ties_even();
    // The tolerances are those of `numpy.isclose`.
    let fraction = if part <= 1e-8 {
        whole
    } else if (1.0 / divisor - part).abs() <= 0.01 + 1e-5 * part {
        whole + Fraction::new(1, divisor as i64)
    } else {
        fraction_from_decimal(&size.to_string()).ok_or_else(unusable)?
    };
    Ok(if value < 0.0 { -fraction } else { fraction })
}

/// Exactly the number that digits such as `0.35` stand for, unless it is negative or has too many.
pub(crate) fn fraction_from_decimal(text: &str) -> Option<Fraction> {
    let decimals = text.split_once('.').map_or(0, |(_, digits)| digits.len() as u32);
    let numerator = text.replace('.', "").parse().ok().filter(|&numerator| numerator >= 0)?;
    Some(Fraction::new(numerator, 10i64.checked_pow(decimals)?))
}

/// `numerator / denominator`, rounded once, as Python's `float(Fraction(...))` is.
#[inline]
pub(crate) fn quotient(numerator: i128, denominator: i128) -> f64 {
    if (numerator | denominator) >> 53 == 0 {
        numerator as i64 as f64 / denominator as i64 as f64
    } else {
        big_to_float(&BigRational::new(numerator.into(), denominator.into()))
    }
}

#[cold]
pub(crate) fn big_to_float(value: &BigRational) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_snap_as_in_the_reference() {
        let cases = [(0.33, 1, 3), (0.34, 1, 3), (0.15, 1, 7), (0.3, 3, 10), (0.995, 1, 1), (-0.2, -1, 5)];
        for (value, numerator, denominator) in cases {
            assert_eq!(fraction_from_float(value), Ok(Fraction::new(numerator, denominator)));
        }
        assert!(fraction_from_float(f64::NAN).is_err());
    }
}
