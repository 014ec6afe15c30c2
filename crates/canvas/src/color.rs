//! The colours that our pictures share.

/// Red, green and blue.
pub type Color = [u8; 3];

/// Backgrounds.
pub const PAPER: Color = [248, 246, 240];
/// Ground, and guides that should not catch the eye.
pub const FAINT: Color = [228, 224, 213];
/// Scales and labels.
pub const MUTED: Color = [150, 148, 143];
/// Lines and text.
pub const INK: Color = [44, 49, 60];
/// Highlights.
pub const WHITE: Color = [255, 255, 255];
/// What the agent controls.
pub const BLUE: Color = [48, 108, 190];
/// What it moves by that.
pub const ORANGE: Color = [238, 136, 48];
/// Goals.
pub const GREEN: Color = [56, 156, 102];
/// Dangers and failures.
pub const RED: Color = [216, 58, 56];
/// An accent.
pub const YELLOW: Color = [247, 198, 58];

/// `from`, moved `share` 255ths of the way to `to`.
#[inline]
pub fn mix(from: Color, to: Color, share: u8) -> Color {
    let share = u16::from(share);
    std::array::from_fn(|i| {
        ((u16::from(from[i]) * (255 - share) + u16::from(to[i]) * share + 127) / 255) as u8
    })
}
