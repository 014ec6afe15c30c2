//! Balances CartPoles with a linear policy on burn's tensors, in float32 and in both floats of 16 bits.

use burn_tensor::{DType, Device, Tensor};
use envyard::tensors::{ToArray, ToTensor};

fn main() -> envyard::Result<()> {
    let device = Device::default();
    let weights = Tensor::<2>::from_data([[0.0], [0.5], [10.0], [2.0]], &device);
    for dtype in [DType::F32, DType::F16, DType::BF16] {
        let mut envs = envyard::make_vec("CartPole-v1", 8)?;
        let mut step = envs.reset(0)?;
        for _ in 0..200 {
            let observations = Tensor::<2>::from_data(step.observations.to_burn()?, &device);
            let pushes_right = observations.matmul(weights.clone()).greater_elem(0.0);
            step = envs.step(&pushes_right.float().cast(dtype).into_data().to_array()?)?;
            assert!(!step.over.contains(&true), "a pole has fallen");
        }
        println!("{dtype:?}: all poles stand");
    }
    Ok(())
}
