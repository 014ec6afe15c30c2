//! Refuses saved states that no episode could have reached.

use envyard_core::{Result, bail};

/// Replaces `env` with `saved` if every check holds. A check names the part of the state that it is about.
pub fn restore<E, const N: usize>(env: &mut E, checks: [(&str, bool); N], saved: E) -> Result<()> {
    if let Some((part, _)) = checks.into_iter().find(|(_, holds)| !holds) {
        bail!(Snapshot, "the snapshot is damaged: it holds an impossible {part}");
    }
    *env = saved;
    Ok(())
}

/// Whether `cell` lies on a grid of `size` rows and columns.
pub fn is_on_grid(cell: [u32; 2], size: [u32; 2]) -> bool {
    cell[0] < size[0] && cell[1] < size[1]
}

/// Whether two lists of arguments are the same, also where the user gave NaN.
pub fn are_same(ours: &[f64], saved: &[f64]) -> bool {
    ours.iter().map(|x| x.to_bits()).eq(saved.iter().map(|x| x.to_bits()))
}
