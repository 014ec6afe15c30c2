//! The eighteen things that a joystick can do.

use envyard_console::Joystick;
use serde::{Deserialize, Serialize};

/// ALE's actions, in its order.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Action {
    #[default]
    Noop, Fire,
    Up, Right, Left, Down, UpRight, UpLeft, DownRight, DownLeft,
    UpFire, RightFire, LeftFire, DownFire, UpRightFire, UpLeftFire, DownRightFire, DownLeftFire,
}

impl Action {
    /// The full action set.
    #[rustfmt::skip]
    pub const ALL: [Self; 18] = {
        use Action::*;
        [
            Noop, Fire,
            Up, Right, Left, Down, UpRight, UpLeft, DownRight, DownLeft,
            UpFire, RightFire, LeftFire, DownFire, UpRightFire, UpLeftFire, DownRightFire, DownLeftFire,
        ]
    };

    /// The name that `get_action_meanings` gives, such as `UPFIRE`.
    pub fn meaning(self) -> String {
        format!("{self:?}").to_uppercase()
    }

    pub(crate) fn joystick(self) -> Joystick {
        use Action::*;
        let has_both = self as u8 >= UpFire as u8;
        let direction = if has_both { Self::ALL[self as usize - 8] } else { self };
        Joystick {
            up: matches!(direction, Up | UpRight | UpLeft),
            down: matches!(direction, Down | DownRight | DownLeft),
            left: matches!(direction, Left | UpLeft | DownLeft),
            right: matches!(direction, Right | UpRight | DownRight),
            fire: has_both || self == Fire,
        }
    }
}
