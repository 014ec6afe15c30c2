//! A ball on four legs.

use envyard_core::{Context, Generator, Result, Transition, Value, bail};
use envyard_mujoco_physics::{Model, models};

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::numpy::Bounds;
use crate::task::{Parts, Task};
use crate::terms::{Noise, Running, Survival, report_distance, report_position, report_velocity};
use crate::version::Version;

const TORSO: usize = 1;
const BODIES: i64 = 14;

#[derive(Default)]
pub struct Ant {
    version: Version,
    running: Running,
    survival: Survival,
    heights: Bounds,
    /// The body whose speed is rewarded.
    main_body: usize,
    contact_weight: f64,
    contact_forces: Bounds,
    /// In v4 this also decides whether they cost anything.
    observes_contacts: bool,
    noise: Noise,
    hidden_positions: usize,
}

fn body(value: &Value) -> Result<usize> {
    match value {
        Value::Int(id @ 0..BODIES) => Ok(*id as usize),
        Value::Text(name) if name == "torso" => Ok(TORSO),
        _ => bail!(
            Unsupported,
            "{value} is not native; give \"torso\" or the index of one of the {BODIES} bodies"
        ),
    }
}

impl Ant {
    fn is_healthy(&self, data: Data) -> bool {
        let is_finite = data.qpos().iter().chain(data.qvel()).all(|number| number.is_finite());
        is_finite && (self.heights.0..=self.heights.1).contains(&data.qpos()[2])
    }
}

impl Task for Ant {
    const FRAME_SKIP: u32 = 5;

    fn model(_: Version) -> &'static Model {
        &models::ANT
    }

    fn new(options: &mut Options) -> Result<Self> {
        Ok(Self {
            version: options.version,
            running: Running {
                forward_weight: options.in_v5(|options| options.number("forward_reward_weight", 1.0))?,
                control: options.control_cost("ctrl_cost_weight", 0.5)?,
            },
            survival: options.survival(1.0)?,
            heights: options.bounds("healthy_z_range", 0.2, 1.0)?,
            main_body: options.in_v5(|options| options.read("main_body", TORSO, body))?,
            contact_weight: options.number("contact_cost_weight", 5e-4)?,
            contact_forces: options.bounds("contact_force_range", -1.0, 1.0)?,
            observes_contacts: match options.version {
                Version::V4 => options.flag("use_contact_forces", false)?,
                Version::V5 => options.flag("include_cfrc_ext_in_observation", true)?,
            },
            noise: options.noise(0.1)?,
            hidden_positions: options.hidden_positions(2)?,
        })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.noise.add_uniform(qpos, rng);
        self.noise.add_normal(qvel, rng);
    }

    fn describe(&self, data: Data, context: &mut Context) {
        report_position(data.root_position(), context);
        report_distance(data.root_position(), context);
    }

    fn track(&self, data: Data) -> [f64; 2] {
        let [x, y, _] = data.body_position(self.main_body);
        [x, y]
    }

    fn reward(&self, step: &Step, context: &mut Context) -> Transition {
        let (forward, control_cost) = self.running.gain_and_cost(step);
        let (bonus, terminated) = self.survival.judge(self.is_healthy(step.data));
        let squares = self.contact_forces.sum_of_clipped_squares(step.data.get(|fields| &fields.cfrc_ext));
        let pays_for_contacts = self.version == Version::V5 || self.observes_contacts;
        let contact_cost = if pays_for_contacts { self.contact_weight * squares } else { 0.0 };
        if self.version == Version::V4 {
            context.info("reward_forward", forward);
            if pays_for_contacts {
                // The reference reports the contacts' cost in the place of the controls'.
                context.info("reward_ctrl", -contact_cost);
            } else {
                self.running.control.report(control_cost, context);
            }
            bonus.report(context);
            report_position(step.after, context);
            report_distance(step.after, context);
            report_velocity(step.velocity(), context);
            context.info("forward_reward", forward);
        } else {
            report_velocity(step.velocity(), context);
            context.info("reward_forward", forward);
            self.running.control.report(control_cost, context);
            context.info("reward_contact", -contact_cost);
            bonus.report(context);
        }
        Transition::new(forward + bonus.amount() - (control_cost + contact_cost), terminated)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        parts.put(&data.qpos()[self.hidden_positions..]);
        parts.put(data.qvel());
        if self.observes_contacts {
            let of_the_world = if self.version == Version::V4 { 0 } else { 6 };
            parts.put_clipped(&data.get(|fields| &fields.cfrc_ext)[of_the_world..], self.contact_forces);
        }
    }
}
