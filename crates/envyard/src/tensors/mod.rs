//! Between the envs and a network: views, tensors, one's own types, a rollout buffer and a replay buffer.
//!
//! [`ToTensor`] leads from our batches to `ndarray`, burn, candle and tch, and [`ToArray`] leads back.
//! Each library is a cargo feature of its own name, and is re-exported here in the version that we use.

#[cfg(feature = "burn")]
mod for_burn;
#[cfg(feature = "candle")]
mod for_candle;
#[cfg(feature = "ndarray")]
mod for_ndarray;
#[cfg(feature = "tch")]
mod for_tch;
mod own_types;
mod replay;
mod rollout;
mod steps;
mod to_tensor;
mod view;

#[cfg(feature = "burn")]
pub use burn_std;
pub use own_types::{Converted, ToOwn};
pub use replay::{ReplayBatch, ReplayBuffer, ReplayOptions};
pub use rollout::{Rollout, Transitions};
#[cfg(feature = "tch")]
pub use tch;
pub use to_tensor::ToTensor;
pub use view::{ToArray, View};
#[cfg(feature = "candle")]
pub use {candle_core, candle_nn};
#[cfg(feature = "ndarray")]
pub use {for_ndarray::AsNdarrayMut, ndarray};
