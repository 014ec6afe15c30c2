//! Gray and resized observations.

use super::Below;
use super::leafwise::{Leafwise, Side, Suits, choose, kernel};
use crate::array::byte_size;
use crate::image::{Luminance, Resize};
use crate::{Args, DType, Leaf, Result, Space, bail};

fn is_bytes(leaf: &Leaf) -> bool {
    matches!((&leaf.space, leaf.dtype), (Space::Box { .. }, Some(DType::UInt8)))
}

const COLOURED: Suits = ("uint8 pictures of shape [height, width, 3]", |leaf| {
    is_bytes(leaf) && matches!(leaf.shape[..], [.., _, _, 3])
});
const PICTURES: Suits = ("uint8 pictures of shape [height, width] or [height, width, channels]", |leaf| {
    is_bytes(leaf) && matches!(leaf.shape.len(), 2 | 3) && leaf.row_bytes > 0
});

pub(super) fn grayscale(below: &Below, args: &mut Args) -> Result<Leafwise> {
    let keep_dim = args.bool("keep_dim", false)?;
    Leafwise::new(Side::Observation, below.observation, &choose(below.observation, args, COLOURED)?, |leaf| {
        let mut shape = leaf.shape[..leaf.shape.len() - 1].to_vec();
        shape.extend(keep_dim.then_some(1));
        let luminance = Luminance::default();
        Ok((Space::uniform(&shape, 0u8, 255), kernel(move |from, to| luminance.convert(from, to))))
    })
}

pub(super) fn resize(below: &Below, args: &mut Args) -> Result<Leafwise> {
    let given = args.read("shape", |value| value.to_array(DType::UInt32))?;
    let to = match given.as_ref().map(|shape| shape.as_slice::<u32>()).transpose()? {
        Some(&[height @ 1..=16384, width @ 1..=16384]) => [height as usize, width as usize],
        _ => bail!(InvalidArgument, "it needs `shape`: a height and a width, each from 1 to 16384"),
    };
    Leafwise::new(Side::Observation, below.observation, &choose(below.observation, args, PICTURES)?, |leaf| {
        let (shape, from_bytes) = ([&to, &leaf.shape[2..]].concat(), leaf.row_bytes);
        let to_bytes = byte_size(DType::UInt8, &shape)?;
        let mut resize =
            Resize::new([leaf.shape[0], leaf.shape[1]], to, leaf.shape.get(2).copied().unwrap_or(1))?;
        let each = move |from: &[u8], to: &mut [u8]| {
            from.chunks(from_bytes)
                .zip(to.chunks_mut(to_bytes))
                .for_each(|(from, to)| resize.apply(from, to));
        };
        Ok((Space::uniform(&shape, 0u8, 255), kernel(each)))
    })
}
