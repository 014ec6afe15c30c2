use std::sync::Arc;

use envyard::tensors::ndarray::{Array2, ArrayView2, ArrayViewD, Ix1, Ix2, Ix3, array};
use envyard::tensors::{AsNdarrayMut, ToArray, ToTensor, View};
use envyard::{Columns, Dict, ErrorKind, Layout, Space, Value};

use crate::{assert_refused, two_mirrors};

#[test]
fn views_share_memory_both_ways() {
    let actions = array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let view = View::try_from(&actions).unwrap();
    assert_eq!(view.elements().bytes.as_ptr(), actions.as_ptr().cast());

    let step = two_mirrors().step(&view).unwrap();
    let seen: ArrayView2<f32> = step.observations.as_ndarray().unwrap();
    assert_eq!(seen, actions);
    assert_eq!(seen.as_ptr(), step.observations.as_slice::<f32>().unwrap().as_ptr());
    assert_eq!(step.observations.value(1).as_ndarray::<f32, Ix1>().unwrap(), actions.row(1));
    assert_eq!(step.terminated.as_ndarray::<bool, Ix1>().unwrap(), array![false, false]);
}

#[test]
fn strided_actions_are_copied_in_their_logical_order() {
    let by_column = array![[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]];
    assert_refused(View::try_from(&by_column.t()), ErrorKind::FailedConversion, "row-major");
    let step = two_mirrors().step(&by_column.t().to_array().unwrap()).unwrap();
    assert_eq!(step.observations.as_slice::<f32>().unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
}

#[test]
fn actions_with_their_axes_swapped_are_refused() {
    let swapped = Array2::<f32>::zeros((3, 2)).to_array().unwrap();
    assert_refused(two_mirrors().step(&swapped), ErrorKind::InvalidAction, "shape [2, 3], got shape [3, 2]");
}

#[test]
fn a_wrong_type_or_number_of_axes_is_named() {
    let seen = two_mirrors().blank_step().observations;
    assert_refused(
        seen.as_ndarray::<f64, Ix2>(),
        ErrorKind::WrongType,
        "expected float64 elements, got float32",
    );
    assert_refused(seen.as_ndarray::<f32, Ix3>(), ErrorKind::WrongType, "3 axes, got the shape [2, 3]");
    assert_refused(View::new(&[2, 2], &[1, 2, 3]), ErrorKind::FailedConversion, "do not fill");
}

#[test]
fn leaves_are_read_and_written_by_path() {
    let name = Space::Text { min_length: 0, max_length: 4, charset: "ab".into() };
    let space =
        Space::dict([("gear", Space::discrete(5)), ("eye", Space::uniform(&[2, 2], 0u8, 9)), ("name", name)]);
    let mut batch = Columns::zeros(&Arc::new(Layout::new(space).unwrap()), 3);
    batch.leaf_as_ndarray_mut::<i64, Ix1>("gear").unwrap()[2] = 4;
    batch.leaf_as_ndarray_mut::<u8, Ix3>("eye").unwrap()[[2, 1, 0]] = 7;

    let last: Dict = batch.value(2).as_dict().unwrap().clone();
    assert_eq!(last.get("gear"), Some(&Value::Int(4)));
    assert_eq!(last.require("eye").unwrap().as_slice::<u8>().unwrap(), [0, 0, 7, 0]);
    let eyes: ArrayViewD<u8> = View::of_leaf(&batch, "eye").unwrap().try_into().unwrap();
    assert_eq!((eyes.shape(), eyes[[2, 1, 0]]), (&[3, 2, 2][..], 7));
    assert_refused(batch.as_view(), ErrorKind::WrongType, r#"["gear", "eye", "name"]"#);
    assert_refused(View::of_leaf(&batch, "name"), ErrorKind::WrongType, "no fixed size");
}
