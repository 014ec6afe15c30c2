//! A lander that is to come down softly between two flags.

mod figure;

use std::f64::consts::PI;

use envyard_core::attributes::read_only;
use envyard_core::math::sin;
use envyard_core::{
    Access, Action, Args, Arguments, Dict, Generator, Observation, Result, Space, Transition, Value, bail,
};
use serde::{Deserialize, Serialize};

use crate::attributes::{self, writable};
use crate::engine::{Body, Figure, Hinge, Outline, Part, Terrain, World, vec2};
use crate::env::Task;
use crate::{SCALE, STEPS_PER_SECOND, VIEW_HEIGHT, VIEW_WIDTH};
use figure::{HULL, LEG_AWAY, LEG_DOWN, LEG_SIDES, LEG_TILT};

const SLOPES: usize = 10;
const SLOPE_WIDTH: f64 = VIEW_WIDTH / SLOPES as f64;
pub const PAD_ENDS: [f64; 2] = [4.0 * SLOPE_WIDTH, 6.0 * SLOPE_WIDTH];
pub const PAD_HEIGHT: f64 = VIEW_HEIGHT / 4.0;

const MAIN_ENGINE_POWER: f64 = 13.0;
const SIDE_ENGINE_POWER: f64 = 0.6;

#[derive(Serialize, Deserialize)]
pub struct Lander {
    is_continuous: bool,
    /// Of the next episode.
    gravity: f64,
    has_wind: bool,
    wind_power: f64,
    turbulence_power: f64,
    /// How far the wind and the turbulence are in their pattern. Only a reset with wind draws these.
    wind_phases: Option<[i64; 2]>,
    /// Of the last step.
    pub engines: Engines,
    /// How good the last state was. There is none before the first reset.
    shaping: Option<f64>,
}

/// How hard the engines fire.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Engines {
    /// 0, or from 0.5 to 1.
    pub main: f64,
    /// Likewise, and negative for the left engine.
    pub side: f64,
}

impl Engines {
    fn of_discrete(action: i64) -> Self {
        let is = |choice| f64::from(action == choice);
        Self { main: is(2), side: is(3) - is(1) }
    }

    fn of_continuous(action: &[f32]) -> Self {
        let [main, side] = [0, 1].map(|index| f64::from(action[index].clamp(-1.0, 1.0)));
        Self {
            main: if main > 0.0 { (main + 1.0) * 0.5 } else { 0.0 },
            side: if side.abs() > 0.5 { side } else { 0.0 },
        }
    }

    /// Each push scatters a little, and the scatter is drawn even if no engine fires.
    fn fire(self, hull: &mut Body, rng: &mut Generator) {
        let scatter = [(); 2].map(|()| rng.uniform(-1.0, 1.0) / SCALE);
        if self.main == 0.0 && self.side == 0.0 {
            return;
        }
        let (x, y, angle) = (f64::from(hull.origin().x), f64::from(hull.origin().y), f64::from(hull.angle()));
        let (sine, cosine) = (sin(angle), angle.cos());
        // From the hull's origin to a nozzle that lies so far below it and so far to its left.
        let offset = |down: f64, left: f64| (sine * down - cosine * left, -cosine * down - sine * left);
        let mut push = |(dx, dy): (f64, f64), power: f64, throttle: f64, point| {
            hull.push(&HULL, vec2(-dx * power * throttle, -dy * power * throttle), point);
        };
        if self.main != 0.0 {
            let (dx, dy) = offset(4.0 / SCALE + 2.0 * scatter[0], scatter[1]);
            push((dx, dy), MAIN_ENGINE_POWER, self.main, vec2(x + dx, y + dy));
        }
        if self.side != 0.0 {
            let (dx, dy) = offset(scatter[0], 3.0 * scatter[1] + self.side.signum() * 12.0 / SCALE);
            // The reference has two heights for this engine, one in each coordinate.
            let point = vec2(x + dx - sine * 17.0 / SCALE, y + dy + cosine * 14.0 / SCALE);
            push((dx, dy), SIDE_ENGINE_POWER, self.side.abs(), point);
        }
    }
}

fn generate_terrain(terrain: &mut Terrain, rng: &mut Generator) {
    const HEIGHTS: usize = SLOPES + 2;
    let mut heights = [(); HEIGHTS].map(|()| rng.uniform(0.0, VIEW_HEIGHT / 2.0));
    heights[3..=7].fill(PAD_HEIGHT);
    let point = |index: usize| {
        let before = heights[(index + HEIGHTS - 1) % HEIGHTS];
        vec2(SLOPE_WIDTH * index as f64, 0.33 * (before + heights[index] + heights[index + 1]))
    };
    terrain.clear();
    terrain.edges.push(Outline { corners: [vec2(0.0, 0.0), vec2(VIEW_WIDTH, 0.0)], friction: 0.2, proxy: 0 });
    for slope in 0..SLOPES {
        let corners = [point(slope), point(slope + 1)];
        terrain.edges.push(Outline { corners, friction: 0.1, proxy: 1 + slope as u32 });
    }
}

/// The observation before it is rounded.
fn state(world: &World<Lander>) -> [f64; 8] {
    let (half_width, half_height, hull) = (VIEW_WIDTH / 2.0, VIEW_HEIGHT / 2.0, world.hull());
    [
        (f64::from(hull.origin().x) - half_width) / half_width,
        (f64::from(hull.origin().y) - (PAD_HEIGHT + LEG_DOWN / SCALE)) / half_height,
        f64::from(hull.velocity.linear.x) * half_width / STEPS_PER_SECOND,
        f64::from(hull.velocity.linear.y) * half_height / STEPS_PER_SECOND,
        f64::from(hull.angle()),
        20.0 * f64::from(hull.velocity.angular) / STEPS_PER_SECOND,
        f64::from(world.bodies[1].is_grounded),
        f64::from(world.bodies[2].is_grounded),
    ]
}

/// A power that is written to an attribute, under the rules for an argument.
fn written_power(given: &Value) -> Result<f64> {
    Args::new(&Dict::new().with("power", given.clone())).double("power", 0.0)
}

impl Lander {
    fn blow_and_fire(
        &mut self,
        world: &mut World<Self>,
        engines: Engines,
        rng: &mut Generator,
    ) -> Result<()> {
        if self.has_wind && !world.bodies[1..].iter().any(|leg| leg.is_grounded) {
            let Some(phases) = &mut self.wind_phases else {
                bail!(InvalidState, "the wind has no pattern yet: reset the env after setting `enable_wind`")
            };
            let [wind, turbulence] =
                phases.map(|phase| (sin(0.02 * phase as f64) + sin(PI * 0.01 * phase as f64)).tanh());
            *phases = phases.map(|phase| phase.wrapping_add(1));
            world.force.x += (wind * self.wind_power) as f32;
            world.torque += (turbulence * self.turbulence_power) as f32;
        }
        self.engines = engines;
        engines.fire(&mut world.bodies[0], rng);
        Ok(())
    }
}

impl Figure for Lander {
    const PARTS: &[Part] = figure::PARTS;
    const HINGES: &[Hinge] = figure::HINGES;
}

impl Task for Lander {
    const TERRAIN_SIZE: [usize; 2] = [SLOPES + 1, 0];

    fn new(args: &mut Args, is_variant: bool) -> Result<Self> {
        let gravity = args.float("gravity", -10.0)?;
        if !(-12.0 < gravity && gravity < 0.0) {
            bail!(
                InvalidArgument,
                "the argument `gravity` must lie strictly between -12 and 0, not {gravity}"
            );
        }
        Ok(Self {
            is_continuous: args.bool("continuous", is_variant)?,
            gravity,
            has_wind: args.bool("enable_wind", false)?,
            wind_power: args.double("wind_power", 15.0)?,
            turbulence_power: args.double("turbulence_power", 1.5)?,
            wind_phases: None,
            engines: Engines::default(),
            shaping: None,
        })
    }

    fn warn_about(arguments: &Arguments) {
        for (name, most) in [("wind_power", 20.0), ("turbulence_power", 2.0)] {
            let given = arguments.each.iter().chain([&arguments.shared]);
            let mut powers = given.filter_map(|given| given.get(name)?.as_float().ok());
            if let Some(power) = powers.find(|power| !(0.0..=most).contains(power)) {
                log::warn!("`{name}` is {power:?}, and LunarLander is meant for values from 0 to {most}");
            }
        }
    }

    fn spaces(&self) -> (Space, Space) {
        let high = [2.5, 2.5, 10.0, 10.0, std::f32::consts::TAU, 10.0, 1.0, 1.0];
        let mut low = high.map(|bound| -bound);
        low[6..].fill(-0.0);
        let action = if self.is_continuous { Space::uniform(&[2], -1.0f32, 1.0) } else { Space::discrete(4) };
        (Space::bounded(low, high), action)
    }

    fn start(&mut self, world: &mut World<Self>, rng: &mut Generator) -> Result<()> {
        generate_terrain(&mut world.terrain, rng);
        world.spawn(self.gravity as f32, |part| {
            let side = [0.0, LEG_SIDES[0], LEG_SIDES[1]][part];
            let origin = vec2(VIEW_WIDTH / 2.0 - side * LEG_AWAY / SCALE, VIEW_HEIGHT);
            (origin, (side * LEG_TILT) as f32, (SLOPES + 1 + part) as u32)
        });
        // The motors are the legs' springs.
        for (leg, side) in LEG_SIDES.into_iter().enumerate() {
            world.drive(leg, (0.3 * side) as f32, 40.0);
        }
        world.force = vec2(rng.uniform(-1000.0, 1000.0), rng.uniform(-1000.0, 1000.0));
        if self.has_wind {
            self.wind_phases = Some([(); 2].map(|()| rng.integers(-9999, 9999)));
        }
        self.blow_and_fire(world, Engines::default(), rng)
    }

    #[inline]
    fn act(&mut self, world: &mut World<Self>, action: Action, rng: &mut Generator) -> Result<()> {
        let engines = if self.is_continuous {
            Engines::of_continuous(action.slice()?)
        } else {
            Engines::of_discrete(action.discrete()?)
        };
        self.blow_and_fire(world, engines, rng)
    }

    #[inline]
    fn judge(&mut self, world: &World<Self>) -> Transition {
        let [x, y, x_speed, y_speed, angle, _, first_leg, second_leg] = state(world);
        let (distance, speed) = ((x * x + y * y).sqrt(), (x_speed * x_speed + y_speed * y_speed).sqrt());
        let shaping =
            -100.0 * distance - 100.0 * speed - 100.0 * angle.abs() + 10.0 * first_leg + 10.0 * second_leg;
        let gain = self.shaping.replace(shaping).map_or(0.0, |before| shaping - before);
        if !world.hull().is_awake {
            Transition::new(100.0, true)
        } else if world.hull().has_touched || x.abs() >= 1.0 {
            Transition::new(-100.0, true)
        } else {
            Transition::new(gain - self.engines.main * 0.3 - self.engines.side.abs() * 0.03, false)
        }
    }

    #[inline]
    fn observe(&self, world: &World<Self>, out: &mut Observation) -> Result<()> {
        out.write(&state(world).map(|value| value as f32))
    }

    fn attribute(&mut self, world: &World<Self>, name: &str, access: Access) -> Result<Value> {
        match name {
            "gravity" => writable(&mut self.gravity, access, Value::as_float),
            "enable_wind" => writable(&mut self.has_wind, access, Value::as_bool),
            "wind_power" => writable(&mut self.wind_power, access, written_power),
            "turbulence_power" => writable(&mut self.turbulence_power, access, written_power),
            "continuous" => read_only(name, access, self.is_continuous),
            "helipad_x1" => read_only(name, access, PAD_ENDS[0]),
            "helipad_x2" => read_only(name, access, PAD_ENDS[1]),
            "helipad_y" => read_only(name, access, PAD_HEIGHT),
            _ => attributes::of_episode(world, "lander", self.shaping, name, access),
        }
    }
}
