use envyard::tensors::candle_core::{DType as Theirs, Device, Tensor};
use envyard::tensors::{ToArray, ToTensor};
use envyard::{Array, DType, ErrorKind};

use crate::{assert_refused, two_mirrors};

const CPU: &Device = &Device::Cpu;

#[test]
fn strided_tensors_go_through_an_env_and_back() {
    let stored = Tensor::new(&[[0f32, 0.0], [1.0, 4.0], [2.0, 5.0], [3.0, 6.0]], CPU).unwrap();
    for dtype in [Theirs::F32, Theirs::F64, Theirs::F16, Theirs::BF16, Theirs::U32] {
        let actions = stored.to_dtype(dtype).unwrap().narrow(0, 1, 3).unwrap().t().unwrap();
        let step = two_mirrors().step(&actions.to_array().unwrap()).unwrap();
        let seen = step.observations.to_candle(CPU).unwrap();
        assert_eq!(seen.to_vec2::<f32>().unwrap(), [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    }
}

#[test]
fn every_dtype_keeps_its_values_and_shape() {
    use Theirs::*;
    for (ours, theirs) in
        DType::ALL.into_iter().zip([U8, I16, I16, I32, I64, U8, U32, U32, I64, F16, F32, F64])
    {
        for (shape, bits) in [(&[2, 1, 2][..], &[1, 0, 0, 1][..]), (&[], &[1]), (&[0, 3], &[])] {
            let array = Array::new(shape, bits).unwrap().cast(ours).unwrap();
            let tensor = array.to_candle(CPU).unwrap();
            assert_eq!((tensor.dtype(), tensor.dims()), (theirs, shape));
            assert_eq!(tensor.to_array().unwrap().cast(ours).unwrap(), array);
        }
    }
}

#[test]
fn widening_changes_no_value() {
    assert_eq!([i8::MIN].to_candle(CPU).unwrap().to_vec1::<i16>().unwrap(), [-128]);
    assert_eq!([u16::MAX].to_candle(CPU).unwrap().to_vec1::<u32>().unwrap(), [65535]);
    assert_refused([u64::MAX].to_candle(CPU), ErrorKind::FailedConversion, "18446744073709551615");
}
