//! Where pictures go: side by side on a [`Sheet`], into a GIF, or into a window.
//!
//! A picture is an array of `uint8`, of shape `[height, width, 3]`. This crate knows no env.

#[cfg(feature = "gif")]
mod film;
#[cfg(feature = "gif")]
mod palette;
mod picture;
mod sheet;
#[cfg(feature = "window")]
mod window;

#[cfg(feature = "gif")]
pub use film::Film;
pub use sheet::Sheet;
#[cfg(feature = "window")]
pub use window::{Window, expect_display};

/// The seconds for which a frame is shown.
#[cfg(any(feature = "gif", feature = "window"))]
fn frame_seconds(frames_per_second: f64) -> envyard_core::Result<f64> {
    if !(0.01..f64::INFINITY).contains(&frames_per_second) {
        envyard_core::bail!(
            InvalidArgument,
            "a frame rate must be finite and at least 0.01, not {frames_per_second}"
        );
    }
    Ok(1.0 / frames_per_second)
}
