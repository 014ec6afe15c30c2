//! What the engine knows of a model besides its kernels.
//!
//! The build script includes this file too. It fills these types and prints them, with `Debug`, as Rust.

use std::ops::Range;

/// Where each array lies in a state, under MuJoCo's names. One that the model's tasks never read is empty.
///
/// All after `ctrl` are what the last forward pass left, so they lag behind `qpos` and `qvel` as MuJoCo's do.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    /// The joints' positions.
    pub qpos: Range<usize>,
    /// The dofs' velocities.
    pub qvel: Range<usize>,
    /// The accelerations at which the constraint solver may start.
    pub qacc_warmstart: Range<usize>,
    /// The motors' controls.
    pub ctrl: Range<usize>,
    /// The motors' force on each dof.
    pub qfrc_actuator: Range<usize>,
    /// The constraints' force on each dof.
    pub qfrc_constraint: Range<usize>,
    /// The origin of each body.
    pub xpos: Range<usize>,
    /// The centre of mass of each body.
    pub xipos: Range<usize>,
    /// The position of each site.
    pub site_xpos: Range<usize>,
    /// Ten numbers for the inertia of each body.
    pub cinert: Range<usize>,
    /// The angular and the linear velocity of each body.
    pub cvel: Range<usize>,
    /// The length of each tendon.
    pub ten_length: Range<usize>,
    /// The rate at which each tendon lengthens.
    pub ten_velocity: Range<usize>,
    /// The contacts' torque and force on each body. It comes last, since only a step renews it.
    pub cfrc_ext: Range<usize>,
}

/// Where the kernels and the engine leave things for each other. The memory starts with a state.
#[derive(Debug, Default)]
pub struct Layout {
    pub state_len: usize,
    /// The sine and the cosine of half of each hinge's angle.
    pub half_angles: Range<usize>,
    /// The force on each dof, and its acceleration, were there no constraints.
    pub smooth_force: Range<usize>,
    pub smooth_acceleration: Range<usize>,
    /// The sum of the mass matrix's diagonal over each island.
    pub traces: Range<usize>,
    /// The centre and the z axis of each geom that can touch another.
    pub geoms: Range<usize>,
    /// Their x and y axes, in a model with a cylinder.
    pub side_axes: Range<usize>,
    /// The angular and the linear motion of each dof, about the first tree's centre of mass.
    pub motions: Range<usize>,
    pub centre_of_mass: Range<usize>,
    pub memory_len: usize,
}

#[derive(Debug)]
pub struct Description {
    pub fields: Fields,
    pub layout: Layout,
    pub timestep: f64,
    pub qpos0: &'static [f64],
    pub body_masses: &'static [f64],
    pub control_ranges: &'static [[f64; 2]],
    /// Whether the first joint is a free one. No other is.
    pub has_free_joint: bool,
    /// Each hinge's index in `qpos`.
    pub hinges: &'static [usize],
    /// The largest comes first.
    pub islands: &'static [Island],
    pub limits: &'static [Limit],
    pub pairs: &'static [Pair],
    pub stopping: Stopping,
}

/// A tree of bodies, or two that a contact can join. Its constraints are solved apart from all others.
#[derive(Debug)]
pub struct Island {
    pub dofs: Range<usize>,
    /// Where its Hessian lies in the memory.
    pub hessian: Range<usize>,
}

/// When the constraint solver and its line search stop.
#[derive(Clone, Copy, Debug)]
pub struct Stopping {
    pub iterations: usize,
    pub tolerance: f64,
    pub line_evaluations: usize,
    pub line_tolerance: f64,
}

/// How a constraint gives way.
#[derive(Debug)]
pub struct Softness {
    /// The impedance at the margin.
    pub near: f64,
    /// The impedance at `width` past the margin, and beyond.
    pub far: f64,
    pub width: f64,
    pub stiffness: f64,
    pub damping: f64,
}

/// The range of a slide or a hinge.
#[derive(Debug)]
pub struct Limit {
    pub position: usize,
    pub dof: usize,
    pub island: usize,
    pub lower: f64,
    pub upper: f64,
    pub margin: f64,
    pub inverse_mass: f64,
    pub softness: Softness,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Floor,
    Sphere,
    Capsule,
    /// It is upright, and only slides on the floor.
    Cylinder,
}

#[derive(Clone, Copy, Debug)]
pub struct Geom {
    /// Its place among the geoms that can touch another.
    pub id: usize,
    pub body: usize,
    pub shape: Shape,
    pub radius: f64,
    pub half_length: f64,
}

/// Two geoms that can touch, the simpler shape first.
#[derive(Debug)]
pub struct Pair {
    pub geoms: [Geom; 2],
    /// For each geom, a bit for each dof that moves it and not the other.
    pub own_dofs: [u32; 2],
    /// The smallest that has all those dofs.
    pub island: usize,
    pub margin: f64,
    /// They cannot touch if their centres are this far apart, with room for rounding.
    pub reach: f64,
    pub friction: Option<f64>,
    pub inverse_mass: f64,
    pub softness: Softness,
}
