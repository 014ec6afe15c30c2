//! The stages of a step.

use fearless_simd::Level;

use super::body::Body;
use super::figure::Figure;
use super::geometry::Vec2;
use super::impact::Impacts;
use super::placement::Placement;
use super::world::World;
use super::{TIME_STEP, solver};

impl<F: Figure> World<F> {
    /// All that comes before the solver.
    fn begin_step(&mut self) {
        for (body, part) in self.bodies.iter_mut().zip(F::PARTS) {
            // A lander's episode ends when it sleeps, and a walker's motors wake it.
            body.is_awake = true;
            body.start = body.position;
            body.update_contacts(part, &self.terrain);
            // The hull, which comes first, takes these.
            let (force, torque) = (std::mem::take(&mut self.force), std::mem::take(&mut self.torque));
            let acceleration = Vec2 { x: 0.0, y: self.gravity } + force * part.inverse_mass.linear;
            body.velocity.linear = body.velocity.linear + acceleration * TIME_STEP;
            body.velocity.angular += TIME_STEP * part.inverse_mass.angular * torque;
        }
        self.workload = solver::workload(&self.bodies, &self.joints);
    }

    /// All that comes after the solver. The bodies that may have hit something are left to `impacts`.
    fn end_step<'a>(&'a mut self, impacts: &mut Impacts<'a>) {
        let is_at_rest = self.bodies.iter_mut().fold(true, |all, body| all & body.note_rest());
        if is_at_rest && self.is_settled {
            self.bodies.iter_mut().for_each(Body::fall_asleep);
        }
        for (body, part) in self.bodies.iter_mut().zip(F::PARTS) {
            let start =
                std::mem::replace(&mut body.placement, Placement::new(&part.polygon, body.solved_pose));
            body.follow_move(&start, part, &self.terrain);
            if body.is_awake && !body.contacts.is_empty() {
                impacts.check(body, &start, part, &self.terrain);
            }
        }
    }
}

/// Steps every world once, and leaves them in any order. No result depends on `level` or on another world.
pub fn step_worlds<F: Figure>(level: Option<Level>, worlds: &mut [&mut World<F>]) {
    worlds.iter_mut().for_each(|world| world.begin_step());
    solver::solve(level, worlds);
    let mut impacts = Impacts::new(level);
    worlds.iter_mut().for_each(|world| world.end_step(&mut impacts));
    impacts.resolve();
}
