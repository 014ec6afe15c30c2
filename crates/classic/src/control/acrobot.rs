//! Two hanging links with a motor at the joint between them, after Sutton and Barto's book.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use envyard_core::math::{Math, each, numpy_single_sine, square};
use envyard_core::{
    Access, Action, Args, Command, Context, Dict, Env, Observation, Outcome, Result, Rows, Space, Transition,
    Value,
};
use serde::{Deserialize, Serialize};

use super::lanes::{Block, Body, step_together};
use super::parameters::{Changed, Parameters, parameters};
use super::start_bounds;
use crate::attributes::State;
use crate::saved::restore;

const GRAVITY: f64 = 9.8;
const MAX_SPINS: [f64; 2] = [4.0 * PI, 9.0 * PI];
const START: (f64, f64) = (-0.1, 0.1);

parameters!(Physics {
    seconds_per_step: "dt" = 0.2,
    length1: "LINK_LENGTH_1" = 1.0,
    length2: "LINK_LENGTH_2" = 1.0,
    mass1: "LINK_MASS_1" = 1.0,
    mass2: "LINK_MASS_2" = 1.0,
    centre1: "LINK_COM_POS_1" = 0.5,
    centre2: "LINK_COM_POS_2" = 0.5,
    inertia: "LINK_MOI" = 1.0,
    max_spin1: "MAX_VEL_1" = MAX_SPINS[0],
    max_spin2: "MAX_VEL_2" = MAX_SPINS[1],
});

impl Parameters for Physics {
    fn are_possible(&self) -> bool {
        self.max_spin1 >= 0.0 && self.max_spin2 >= 0.0
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Acrobot {
    /// The two angles, then their velocities.
    pub state: [f64; 4],
    /// The cosine and sine of each angle. After a reset they are worked out in float32.
    directions: [f32; 4],
    /// Whether the reference holds the state in float32, as it does after a reset.
    #[serde(default)]
    is_single: bool,
    #[serde(default)]
    changed: Changed<Physics>,
}

impl Acrobot {
    pub fn new(_: &mut Args) -> Result<Self> {
        Ok(Self { state: [0.0; 4], directions: [0.0; 4], is_single: false, changed: Changed::default() })
    }

    fn place(&mut self, State { numbers, is_single, .. }: State<4>) {
        let direction = |i: usize| match (numbers[i / 2], i % 2) {
            (angle, side) if is_single => numpy_single_sine(angle as f32, 1 - side as i32),
            (angle, 0) => angle.cos() as f32,
            (angle, _) => angle.sin() as f32,
        };
        (self.state, self.directions, self.is_single) = (numbers, std::array::from_fn(direction), is_single);
    }
}

/// The state's rate of change.
#[inline(always)]
fn slope<const N: usize, const WIDE: bool>(
    state: &Block<4, N>,
    torque: &[f64; N],
    own: &Physics,
) -> Block<4, N> {
    let Physics { length1, mass1, mass2, centre1, centre2, inertia, .. } = *own;
    // The defaults' squares are exact, and so known to the compiler.
    let squared = |x: f64| if x == 1.0 || x == 0.5 { x * x } else { square(x) };
    let [length1_squared, centre1_squared, centre2_squared] =
        [squared(length1), squared(centre1), squared(centre2)];
    let coupling = mass2 * length1 * centre2;
    let [angle1, angle2, spin1, spin2] = state;
    let (sin2, cos2) = Math::<WIDE>::sin_cos(angle2);
    let lever1 = Math::<WIDE>::cos(&each::<N>(|i| angle1[i] - FRAC_PI_2));
    let lever2 = Math::<WIDE>::cos(&each::<N>(|i| angle1[i] + angle2[i] - FRAC_PI_2));
    let d2 = each::<N>(|i| mass2 * (centre2_squared + length1 * centre2 * cos2[i]) + inertia);
    let (spin1_squared, spin2_squared) = (Math::<WIDE>::square(spin1), Math::<WIDE>::square(spin2));
    let d2_squared = Math::<WIDE>::square(&d2);
    let mut slope = [*spin1, *spin2, [0.0; N], [0.0; N]];
    for i in 0..N {
        let reach = length1_squared + centre2_squared + 2.0 * length1 * centre2 * cos2[i];
        let d1 = mass1 * centre1_squared + mass2 * reach + inertia + inertia;
        let phi2 = mass2 * centre2 * GRAVITY * lever2[i];
        let phi1 = -coupling * spin2_squared[i] * sin2[i] - 2.0 * coupling * spin2[i] * spin1[i] * sin2[i]
            + (mass1 * centre1 + mass2 * length1) * GRAVITY * lever1[i]
            + phi2;
        let drive = torque[i] + d2[i] / d1 * phi1 - coupling * spin1_squared[i] * sin2[i] - phi2;
        slope[3][i] = drive / (mass2 * centre2_squared + inertia - d2_squared[i] / d1);
        slope[2][i] = -(d2[i] * slope[3][i] + phi1) / d1;
    }
    slope
}

/// Brings an angle into `[-pi, pi]` a turn at a time, as the reference does.
#[inline(always)]
fn wrap(mut angle: f64) -> f64 {
    // Wild reset options lead here, and the reference would all but hang.
    if angle.abs() > 1e7 {
        angle %= TAU;
    }
    while angle.abs() > PI {
        angle -= TAU.copysign(angle);
    }
    angle
}

impl Body<9> for Acrobot {
    type Parameters = Physics;

    #[inline(always)]
    fn changed(&self) -> &Changed<Physics> {
        &self.changed
    }

    #[inline(always)]
    fn state(&self) -> [f64; 4] {
        self.state
    }

    /// One Runge-Kutta step; then the directions, and the height of the tip.
    #[inline(always)]
    fn physics<const N: usize, const WIDE: bool>(
        state: &Block<4, N>,
        action: &[f64; N],
        own: &Physics,
    ) -> Block<9, N> {
        let dt = own.seconds_per_step;
        let torque = each::<N>(|i| action[i] - 1.0);
        // Negative zero is the one number that changes nothing when added.
        let (mut probe, mut total) = (*state, [[-0.0; N]; 4]);
        for (weight, ahead) in [(1.0, dt / 2.0), (2.0, dt / 2.0), (2.0, dt), (1.0, 0.0)] {
            let slope = slope::<N, WIDE>(&probe, &torque, own);
            for k in 0..4 {
                total[k] = each(|i| total[k][i] + weight * slope[k][i]);
                probe[k] = each(|i| state[k][i] + ahead * slope[k][i]);
            }
        }
        let next = |k: usize, i: usize| state[k][i] + dt / 6.0 * total[k][i];
        let (angle1, angle2) = (each::<N>(|i| wrap(next(0, i))), each::<N>(|i| wrap(next(1, i))));
        let spin1 = each(|i| next(2, i).clamp(-own.max_spin1, own.max_spin1));
        let spin2 = each(|i| next(3, i).clamp(-own.max_spin2, own.max_spin2));
        let ((sin1, cos1), (sin2, cos2)) = (Math::<WIDE>::sin_cos(&angle1), Math::<WIDE>::sin_cos(&angle2));
        let outer = Math::<WIDE>::cos(&each::<N>(|i| angle2[i] + angle1[i]));
        [angle1, angle2, spin1, spin2, cos1, sin1, cos2, sin2, each(|i| -cos1[i] - outer[i])]
    }

    #[inline(always)]
    fn accept(
        &mut self,
        [angle1, angle2, spin1, spin2, directions @ .., height]: [f64; 9],
        _: &Physics,
    ) -> Transition {
        let directions = directions.map(|x| x as f32);
        (self.state, self.directions, self.is_single) = ([angle1, angle2, spin1, spin2], directions, false);
        Transition::new(if height > 1.0 { 0.0 } else { -1.0 }, height > 1.0)
    }
}

impl Env for Acrobot {
    const HAS_FIXED_SPACES: bool = true;

    fn spaces(&self) -> (Space, Space) {
        let high = [1.0, 1.0, 1.0, 1.0, MAX_SPINS[0] as f32, MAX_SPINS[1] as f32];
        (Space::bounded(high.map(|bound| -bound), high), Space::discrete(3))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        let (low, high) = start_bounds(context.options, START)?;
        let numbers = [(); 4].map(|()| f64::from(context.rng.uniform(low, high) as f32));
        self.place(State::array(numbers, true));
        Ok(())
    }

    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        Ok(self.step_alone(action.discrete()?))
    }

    fn step_together(
        envs: &mut [Self],
        commands: &[Command],
        actions: Rows,
        out: &mut Outcome,
    ) -> Result<bool> {
        step_together(envs, commands, actions, out)
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        if let Some(answer) = self.changed.attribute(name, access) {
            return answer;
        }
        // A step widens a float32 state before it computes anything.
        State::array(self.state, self.is_single).attribute(name, access, |state| {
            self.place(state);
            Ok(())
        })
    }

    #[inline(always)]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        let [cos1, sin1, cos2, sin2] = self.directions;
        out.write(&[cos1, sin1, cos2, sin2, self.state[2] as f32, self.state[3] as f32])
    }

    fn check_options(&self, options: &Dict) -> Result<()> {
        start_bounds(Some(options), START).map(drop)
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        let checks = [
            ("state", !saved.state.iter().any(|x| x.is_nan())),
            ("direction", saved.directions.iter().all(|x| x.abs() <= 1.0)),
            ("parameter", saved.changed.are_possible()),
        ];
        restore(self, checks, saved)
    }
}
