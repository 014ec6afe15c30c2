//! The wide sines and squares against libm.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::f64::consts::FRAC_PI_2;

use envyard_core::Generator;
use envyard_core::math::{Math, each, sin, square};

fn assert_equal_to_libm(blocks: usize) {
    let mut rng = Generator::new(1);
    let bits = |lanes: [f64; 32]| lanes.map(f64::to_bits);
    for block in 0..blocks {
        let scale = [1e-6, 0.05, 0.25, 1.0, 3.2, 10.0, 2000.0][block % 7];
        let centre = if block % 5 == 0 { FRAC_PI_2 * rng.integers(-8, 9) as f64 } else { 0.0 };
        let x = each::<32>(|_| centre + rng.uniform(-scale, scale));
        let (sines, cosines) = Math::<true>::sin_cos(&x);
        assert_eq!(bits(sines), bits(x.map(sin)), "sin of {x:?}");
        assert_eq!(bits(cosines), bits(x.map(f64::cos)), "cos of {x:?}");
        assert_eq!(bits(Math::<true>::square(&x)), bits(x.map(square)), "square of {x:?}");
    }
}

#[test]
fn the_wide_path_equals_libm() {
    assert_equal_to_libm(50_000);
}

#[test]
#[ignore = "a billion arguments; run by scripts/test --full"]
fn the_wide_path_equals_libm_on_a_billion_arguments() {
    assert_equal_to_libm(1_000_000_000 / 32);
}

#[test]
fn zeros_and_non_finite_arguments_go_to_libm() {
    let x = [0.0, -0.0, f64::INFINITY, f64::NAN, 1e300, 1e-300, FRAC_PI_2, -1e15];
    let shown = |lanes: [f64; 8]| format!("{lanes:?}");
    assert_eq!(shown(Math::<true>::sin_cos(&x).0), shown(x.map(sin)));
    assert_eq!(shown(Math::<true>::cos(&x)), shown(x.map(f64::cos)));
    assert_eq!(shown(Math::<true>::square(&x)), shown(x.map(square)));
}
