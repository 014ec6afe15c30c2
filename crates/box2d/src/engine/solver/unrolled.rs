//! Loops that are written out.

/// A loop over at most `MAX_PARTS` indices that is written out, so that each part's numbers are constants and its
/// state can stay in registers.
macro_rules! unrolled {
    ($index:ident in $count:expr => $body:block) => {
        unrolled!($index in $count => $body; 0 1 2 3 4)
    };
    ($index:ident in $count:expr => $body:block; $($value:literal)+) => {$(
        if const { $count > $value } {
            let $index = std::convert::identity::<usize>($value);
            $body
        }
    )+};
}

pub(super) use unrolled;
