//! A human figure, which is to run or to get up from the floor.

use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::{Model, models};

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::numpy::{Bounds, sum, sum_of_squares};
use crate::task::{Parts, Task};
use crate::terms::{Noise, Survival, report_distance, report_position, report_velocity};
use crate::version::Version;

/// What the two tasks share.
#[derive(Default)]
struct Figure {
    version: Version,
    control_weight: f64,
    contact_weight: f64,
    contact_costs: Bounds,
    noise: Noise,
    hidden_positions: usize,
    /// Whether the inertias, the bodies' velocities, the motors' forces and the contacts' forces are observed.
    observes: [bool; 4],
}

impl Figure {
    /// The tasks have other names for the contacts' weight and for the bounds on their cost.
    fn new(options: &mut Options, contact_weight: &'static str, contact_costs: &'static str) -> Result<Self> {
        let (control_weight, noise) = (options.number("ctrl_cost_weight", 0.1)?, options.noise(0.01)?);
        let hidden_positions = options.hidden_positions(2)?;
        options.in_v5(|options| {
            Ok(Self {
                version: options.version,
                control_weight,
                contact_weight: options.number(contact_weight, 5e-7)?,
                contact_costs: options.bounds(contact_costs, f64::NEG_INFINITY, 10.0)?,
                noise,
                hidden_positions,
                observes: [
                    options.flag("include_cinert_in_observation", true)?,
                    options.flag("include_cvel_in_observation", true)?,
                    options.flag("include_qfrc_actuator_in_observation", true)?,
                    options.flag("include_cfrc_ext_in_observation", true)?,
                ],
            })
        })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.noise.add_uniform(qpos, rng);
        self.noise.add_uniform(qvel, rng);
    }

    /// Of the controls as the physics left them: in float64, and zero after a divergence.
    fn control_cost(&self, data: Data) -> f64 {
        self.control_weight * sum_of_squares(data.get(|fields| &fields.ctrl))
    }

    fn unclipped_contact_cost(&self, data: Data) -> f64 {
        self.contact_weight * sum_of_squares(data.get(|fields| &fields.cfrc_ext))
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        parts.put(&data.qpos()[self.hidden_positions..]);
        parts.put(data.qvel());
        // Each array starts with zeros, for the world or for the free joint, which v5 leaves out.
        let arrays = [
            (data.get(|fields| &fields.cinert), 10),
            (data.get(|fields| &fields.cvel), 6),
            (data.get(|fields| &fields.qfrc_actuator), 6),
            (data.get(|fields| &fields.cfrc_ext), 6),
        ];
        for ((array, zeros), is_observed) in arrays.into_iter().zip(self.observes) {
            if is_observed {
                parts.put(&array[if self.version == Version::V4 { 0 } else { zeros }..]);
            }
        }
    }
}

fn report_tendons(data: Data, context: &mut Context) {
    context.info_slice("tendon_length", data.get(|fields| &fields.ten_length));
    context.info_slice("tendon_velocity", data.get(|fields| &fields.ten_velocity));
}

#[derive(Default)]
pub struct Humanoid {
    figure: Figure,
    forward_weight: f64,
    survival: Survival,
    heights: Bounds,
}

impl Task for Humanoid {
    const FRAME_SKIP: u32 = 5;

    fn model(_: Version) -> &'static Model {
        &models::HUMANOID
    }

    fn new(options: &mut Options) -> Result<Self> {
        Ok(Self {
            figure: Figure::new(options, "contact_cost_weight", "contact_cost_range")?,
            forward_weight: options.number("forward_reward_weight", 1.25)?,
            survival: options.survival(5.0)?,
            heights: options.bounds("healthy_z_range", 1.0, 2.0)?,
        })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.figure.randomise(qpos, qvel, rng);
    }

    fn describe(&self, data: Data, context: &mut Context) {
        report_position(data.root_position(), context);
        report_tendons(data, context);
        report_distance(data.root_position(), context);
    }

    /// The centre of mass.
    fn track(&self, data: Data) -> [f64; 2] {
        let (masses, centres) =
            (data.model.body_masses(), data.get(|fields| &fields.xipos).as_chunks::<3>().0);
        let moment =
            |axis: usize| masses.iter().zip(centres).fold(0.0, |total, (mass, at)| total + mass * at[axis]);
        [0, 1].map(|axis| moment(axis) / sum(masses))
    }

    fn reward(&self, step: &Step, context: &mut Context) -> Transition {
        let (figure, forward) = (&self.figure, self.forward_weight * step.velocity()[0]);
        let (bonus, terminated) = self.survival.judge(self.heights.strictly_contain(step.data.qpos()[2]));
        let mut cost = figure.control_cost(step.data);
        if figure.version == Version::V4 {
            context.info("reward_linvel", forward);
            context.info("reward_quadctrl", -cost);
            context.info("reward_alive", bonus.amount());
            report_position(step.after, context);
            report_distance(step.after, context);
            report_velocity(step.velocity(), context);
            context.info("forward_reward", forward);
        } else {
            let contact_cost = figure.contact_costs.clip(figure.unclipped_contact_cost(step.data));
            report_velocity(step.velocity(), context);
            bonus.report(context);
            context.info("reward_forward", forward);
            context.info("reward_ctrl", -cost);
            context.info("reward_contact", -contact_cost);
            cost += contact_cost;
        }
        Transition::new(forward + bonus.amount() - cost, terminated)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        self.figure.observe(data, parts);
    }
}

#[derive(Default)]
pub struct HumanoidStandup(Figure);

impl Task for HumanoidStandup {
    const FRAME_SKIP: u32 = 5;

    fn model(_: Version) -> &'static Model {
        &models::HUMANOIDSTANDUP
    }

    fn new(options: &mut Options) -> Result<Self> {
        options.in_v5(|options| {
            // The reference takes this weight and never uses it.
            options.number("uph_cost_weight", 1.0)?;
            Figure::new(options, "impact_cost_weight", "impact_cost_range").map(Self)
        })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.0.randomise(qpos, qvel, rng);
    }

    fn describe(&self, data: Data, context: &mut Context) {
        report_position(data.root_position(), context);
        context.info("z_distance_from_origin", data.qpos()[2] - data.model.qpos0()[2]);
        report_tendons(data, context);
    }

    fn reward(&self, &Step { data, .. }: &Step, context: &mut Context) -> Transition {
        let (figure, height) = (&self.0, data.qpos()[2] / data.model.timestep());
        let (control_cost, unclipped) = (figure.control_cost(data), figure.unclipped_contact_cost(data));
        let impact_cost = figure.contact_costs.clip(unclipped);
        context.info("reward_linup", height);
        context.info("reward_quadctrl", -control_cost);
        if figure.version == Version::V4 && impact_cost < unclipped {
            // There the bound is a Python integer, which `min` hands on.
            context.info("reward_impact", -impact_cost as i64);
        } else {
            context.info("reward_impact", -impact_cost);
        }
        Transition::new(height - control_cost - impact_cost + 1.0, false)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        self.0.observe(data, parts);
    }
}
