use envyard::tensors::tch::Device::Cpu;
use envyard::tensors::tch::{Kind, Tensor};
use envyard::tensors::{ToArray, ToTensor};
use envyard::{Array, DType, ErrorKind};

use crate::{assert_refused, two_mirrors};

#[test]
fn strided_tensors_go_through_an_env_and_back() {
    let stored =
        Tensor::from_slice2(&[[0f32, 0.0], [1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]).set_requires_grad(true);
    for kind in [Kind::Float, Kind::Double, Kind::Half, Kind::BFloat16, Kind::Int64] {
        let actions = stored.to_kind(kind).narrow(0, 1, 3).tr();
        let step = two_mirrors().step(&actions.to_array().unwrap()).unwrap();
        let seen = step.observations.to_tch(Cpu).unwrap();
        assert_eq!(Vec::<Vec<f32>>::try_from(&seen).unwrap(), [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    }
}

#[test]
fn every_dtype_keeps_its_values_and_shape() {
    use Kind::*;
    let kinds = [Bool, Int8, Int16, Int, Int64, Uint8, Int, Int64, Int64, Half, Float, Double];
    for (dtype, kind) in DType::ALL.into_iter().zip(kinds) {
        for (shape, bits) in [(&[2, 1, 2][..], &[1, 0, 0, 1][..]), (&[], &[1]), (&[0, 3], &[])] {
            let array = Array::new(shape, bits).unwrap().cast(dtype).unwrap();
            let tensor = array.to_tch(Cpu).unwrap();
            assert_eq!((tensor.kind(), tensor.dim()), (kind, shape.len()));
            assert_eq!(tensor.sum(Int64).int64_value(&[]), i64::from(bits.iter().sum::<i32>()));
            assert_eq!(tensor.to_array().unwrap().cast(dtype).unwrap(), array);
        }
    }
}

#[test]
fn what_has_no_counterpart_is_refused() {
    assert_eq!([u32::MAX].to_tch(Cpu).unwrap().int64_value(&[0]), 4294967295);
    assert_refused([u64::MAX].to_tch(Cpu), ErrorKind::FailedConversion, "18446744073709551615");
    let complex = Tensor::zeros([2], (Kind::ComplexFloat, Cpu));
    assert_refused(complex.to_array(), ErrorKind::FailedConversion, "ComplexFloat");
    let broadcast = Tensor::from(1f32).expand([1 << 40], false);
    assert_refused(broadcast.to_array(), ErrorKind::InvalidArgument, "over the limit");
}
