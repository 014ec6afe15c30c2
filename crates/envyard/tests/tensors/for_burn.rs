use envyard::tensors::burn_std::{BoolStore, DType as Theirs, TensorData};
use envyard::tensors::{ToArray, ToTensor};
use envyard::{Array, DType};

use crate::two_mirrors;

#[test]
fn tensors_go_through_an_env_and_back() {
    let given = TensorData::from([[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    for dtype in [Theirs::F32, Theirs::F64, Theirs::F16, Theirs::BF16, Theirs::Flex32, Theirs::I32] {
        let actions = given.clone().try_cast(dtype).unwrap();
        let step = two_mirrors().step(&actions.to_array().unwrap()).unwrap();
        assert_eq!(step.observations.to_burn().unwrap(), given, "{dtype:?}");
    }
}

#[test]
fn every_dtype_keeps_its_values_and_shape() {
    use Theirs::*;
    let all = [Bool(BoolStore::Native), I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64];
    for (ours, theirs) in DType::ALL.into_iter().zip(all) {
        for (shape, bits) in [(&[2, 1, 2][..], &[1, 0, 0, 1][..]), (&[], &[1]), (&[0, 3], &[])] {
            let array = Array::new(shape, bits).unwrap().cast(ours).unwrap();
            let data = array.to_burn().unwrap();
            assert_eq!((data.dtype(), data.shape().as_slice()), (theirs, shape));
            assert_eq!(data.iter::<i32>().collect::<Vec<_>>(), bits);
            assert_eq!(data.to_array().unwrap(), array);
        }
    }
}

#[test]
fn booleans_come_back_however_a_backend_stores_them() {
    for store in [BoolStore::U8, BoolStore::U32] {
        let data = TensorData::from([true, false]).try_cast(Theirs::Bool(store)).unwrap();
        assert_eq!(data.to_array().unwrap(), Array::from([true, false]));
    }
}
