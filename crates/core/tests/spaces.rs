//! Spaces, values and columns.

use std::sync::Arc;

use envyard_core::{Array, Columns, DType, Dict, ErrorKind, Generator, Layout, Space, Value, f16};

fn every_space() -> Space {
    let pair = || Box::new(Space::bounded([-1f32, 0.0], [1.0, f32::INFINITY]));
    let start = Space::Discrete { n: 5, start: -2, dtype: DType::Int64 };
    Space::dict([
        (
            "zebra",
            Space::Tuple(vec![
                start,
                Space::multi_discrete(&[2, 3]),
                Space::MultiBinary { shape: vec![2, 2] },
            ]),
        ),
        ("scalar", Space::uniform(&[], f64::NEG_INFINITY, f64::INFINITY)),
        ("half", Space::uniform(&[3], f16::MIN, f16::MAX)),
        ("flags", Space::uniform(&[3], false, true)),
        ("big", Space::bounded([(1i64 << 53) + 1], [(1 << 53) + 1])),
        ("text", Space::Text { min_length: 1, max_length: 4, charset: "aé🚂".into() }),
        ("sequence", Space::Sequence { feature: pair(), stack: false }),
        ("stacked", Space::Sequence { feature: Box::new(Space::dict([("a", *pair())])), stack: true }),
        ("graph", Space::Graph { node: pair(), edge: Some(Box::new(Space::discrete(3))) }),
        ("one of", Space::OneOf(vec![Space::discrete(2), *pair()])),
    ])
}

#[test]
fn samples_are_in_their_space_and_follow_the_seed() {
    let space = every_space();
    for seed in 0..200 {
        let sample = space.sample(&mut Generator::new(seed)).unwrap();
        assert!(space.contains(&sample), "{sample}");
        assert_eq!(sample, space.sample(&mut Generator::new(seed)).unwrap());
        assert_ne!(sample, space.sample(&mut Generator::new(seed + 1)).unwrap());
    }
}

#[test]
fn each_element_of_an_image_keeps_to_its_own_bounds() {
    let low: Vec<u8> = (0..100_800).map(|index| (index % 250) as u8).collect();
    let high: Vec<u8> = low.iter().map(|low| low + 5).collect();
    let bound = |elements| Array::new(&[210, 160, 3], elements).unwrap();
    let sample = Space::Box { low: bound(&low), high: bound(&high) }.sample(&mut Generator::new(0)).unwrap();
    let mut counts = [0; 6];
    sample
        .as_slice::<u8>()
        .unwrap()
        .iter()
        .zip(&low)
        .for_each(|(value, low)| counts[usize::from(value - low)] += 1);
    assert_eq!(counts.iter().sum::<i32>(), 100_800);
    assert!(counts.iter().all(|count| (16_000..17_600).contains(count)), "{counts:?}");
}

#[test]
fn infinite_equal_and_extreme_bounds_give_finite_varied_samples() {
    let infinity = f64::INFINITY;
    let floats =
        Space::bounded([-infinity, 3.0, -infinity, f64::MIN, 0.1], [infinity, infinity, -3.0, f64::MAX, 0.1]);
    let (signed, unsigned) =
        (Space::bounded([i64::MIN], [i64::MAX]), Space::bounded([u64::MAX - 1], [u64::MAX]));
    let (mut rng, mut signs, mut tops) = (Generator::new(0), 0, 0);
    for _ in 0..1000 {
        let sample = floats.sample(&mut rng).unwrap();
        let &[any, above, below, wide, fixed] = sample.as_slice::<f64>().unwrap() else { panic!("{sample}") };
        assert!(any.is_finite() && wide.is_finite() && above >= 3.0 && below <= -3.0 && fixed == 0.1);
        signs += i32::from(signed.sample(&mut rng).unwrap().as_slice::<i64>().unwrap()[0] < 0);
        tops += unsigned.sample(&mut rng).unwrap().as_slice::<u64>().unwrap()[0] - (u64::MAX - 1);
    }
    assert!((400..600).contains(&signs) && (400..600).contains(&tops));
}

#[test]
fn what_lies_outside_is_not_contained() {
    let text = Space::Text { min_length: 1, max_length: 2, charset: "ab".into() };
    let outside: [(Space, Value); 10] = [
        (Space::discrete(2), 2.into()),
        (Space::discrete(2), 0.5.into()),
        (Space::bounded([0f32], [1.0]), vec![1.5].into()),
        (Space::bounded([0f32], [1.0]), vec![f64::NAN].into()),
        (Space::bounded([0f32], [1.0]), vec![0.5, 0.5].into()),
        (Space::multi_discrete(&[2, 3]), vec![2, 0].into()),
        (Space::MultiBinary { shape: vec![1] }, vec![2].into()),
        (Space::dict([("a", Space::discrete(2))]), Dict::new().with("b", 0).into()),
        (text.clone(), "abb".into()),
        (text, "c".into()),
    ];
    for (space, value) in outside {
        assert!(!space.contains(&value), "{value} in {space}");
    }
}

#[test]
fn spaces_values_and_columns_survive_json() {
    fn round_trip<T: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug>(value: T) {
        assert_eq!(serde_json::from_str::<T>(&serde_json::to_string(&value).unwrap()).unwrap(), value);
    }
    let mut columns = Columns::zeros(&Arc::new(Layout::new(every_space()).unwrap()), 3);
    columns.sample(&mut Generator::new(0)).unwrap();
    round_trip(every_space());
    round_trip(Value::from(vec![f64::NEG_INFINITY, 0.1]));
    round_trip(columns.value(2));
    round_trip(columns);
}

#[test]
fn typed_accessors_return_errors() {
    let kind = |result: envyard_core::Result<()>| result.unwrap_err().kind();
    let array = Value::from(Array::from([1.5f32, 300.0]));
    assert_eq!(kind(Value::Int(3).as_slice::<f32>().map(drop)), ErrorKind::WrongType);
    assert_eq!(kind(array.as_int().map(drop)), ErrorKind::WrongType);
    assert_eq!(kind(array.as_slice::<f64>().map(drop)), ErrorKind::WrongType);
    assert_eq!(kind(array.to_array(DType::UInt8).map(drop)), ErrorKind::FailedConversion);
    let columns = Columns::zeros(&Arc::new(Layout::new(every_space()).unwrap()), 2);
    assert_eq!(columns.leaf::<i64>("zebra.1").unwrap(), [0; 4]);
    assert_eq!(kind(columns.leaf::<u8>("zebra.1").map(drop)), ErrorKind::WrongType);
    assert_eq!(kind(columns.as_slice::<i64>().map(drop)), ErrorKind::WrongType);
}

#[test]
fn empty_huge_and_deep_spaces_are_refused() {
    let deep = (0..100).fold(Space::discrete(2), |inner, _| Space::Tuple(vec![inner]));
    let huge = Space::MultiBinary { shape: vec![1 << 40, 1 << 40] };
    for space in [Space::discrete(0), Space::bounded([1f32], [0.0]), Space::OneOf(Vec::new()), deep, huge] {
        assert_eq!(Layout::new(space).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}
