//! The expected numbers are NumPy 2.4's, from the calls of the same names.

use envyard_core::{Generator, Seed, SeedSequence};

#[test]
fn seed_sequences_equal_numpys() {
    let large = Seed::from_words(&[7, 0, 0, 0, 4]);
    assert_eq!(large.to_string(), "1361129467683753853853498429727072845831");
    assert_eq!(SeedSequence::new(&0.into()).generate_state(), [2968811710, 3677149159]);
    assert_eq!(
        SeedSequence::new(&large).generate_state(),
        [1956387801, 4266865393, 498201352, 1035958608, 977444807]
    );
    assert_eq!(SeedSequence::spawned(&9.into(), &[1, 2]).generate_state(), [363587199, 464184723]);
    assert_eq!(Seed::from(u64::MAX).plus(2), Seed::from_words(&[1, 0, 1]));
}

#[test]
fn mixed_draws_equal_numpys() {
    let mut rng = Generator::new(42);
    assert_eq!(rng.integers(0, 13), 1);
    assert_eq!(rng.random(), 0.4388784397520523);
    assert_eq!(rng.integers(-5, (1 << 32) - 5), 3324115912);
    assert_eq!(rng.integers(0, 3 << 30), 2765737489);
    assert_eq!(rng.integers(-(1 << 62), (1 << 62) + 12345), 1820398760195286503);
    assert_eq!(rng.uniform(-1.0, 3.0), -0.6232906084494019);
    assert_eq!(rng.integers(7, 8), 7);
    assert_eq!(rng.integers(0, 1000), 526);
}

#[test]
fn a_million_normal_draws_equal_numpys() {
    let mut rng = Generator::new(7);
    let bits = (0..1_000_000).map(|_| rng.standard_normal().to_bits());
    assert_eq!(bits.fold(0, u64::wrapping_add), 191626248876749226);
}

#[test]
fn shuffles_equal_numpys() {
    let (mut rng, mut items) = (Generator::new(42), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    rng.shuffle(&mut items);
    assert_eq!((items, rng.integers(0, 1000)), ([5, 6, 0, 7, 3, 2, 4, 9, 1, 8], 735));
}
