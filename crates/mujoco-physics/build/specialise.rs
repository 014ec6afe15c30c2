//! Runs the dynamics on one model's numbers, which gives its kernels and its description.

use crate::algebra::Real;
use crate::description::{Description, Fields, Island, Layout, Shape, Stopping};
use crate::forces::{self, Movement};
use crate::kinematics::Pose;
use crate::mass::{Factors, TreeMatrix};
use crate::model::{JointKind, Model};
use crate::program::{Program, read, write};
use crate::spatial::Centred;
use crate::symbol::{Symbol, sum};
use crate::{constraints, emit, hessian};

pub struct Specialised {
    /// The source of the kernels, with a function `engine` that hands them to the engine.
    pub source: String,
    pub description: Description,
}

/// `observed` names the arrays of [`Fields`], after `ctrl`, that the model's tasks read.
pub fn specialise(model: &Model, observed: &[&str]) -> Specialised {
    let (mut program, dofs) = (Program::default(), model.dofs());
    let fields = fields(model, observed, &mut program);
    let mut layout = Layout { state_len: program.memory_len, ..Layout::default() };
    let hinges = model.joints().filter(|joint| joint.kind == JointKind::Hinge);
    let hinges: Vec<_> = hinges.map(|hinge| hinge.position).collect();
    layout.half_angles = program.allocate(2 * hinges.len());

    let actuation = program.kernel("actuate", &[], |program| {
        let forces = forces::actuation(model, &read(&fields.ctrl));
        write(&fields.qfrc_actuator, forces.clone());
        forces.into_iter().map(|force| program.keep(force)).collect::<Vec<_>>()
    });
    let (mass, factors) =
        program.kernel("smooth", &[], |program| smooth(model, &fields, &actuation, &mut layout, program));
    let (solver, islands) = solver(model, &mass, &factors, &mut program);
    let integrator = integrator(model, mass, &mut program);

    let (mut source, memory_len) = emit::kernels(&program);
    source += &format!(
        "pub fn engine<V: Lanes>(description: &'static Description, zero: V) -> Box<dyn Engine> {{\n\
         let kernels = Kernels {{ actuate, smooth, integrator: {integrator} }};\n\
         Box::new(Stepper::<V, {dofs}, _>::new(description, zero, kernels, {solver}))\n}}\n"
    );
    let description = Description {
        fields,
        layout: Layout { memory_len, ..layout },
        timestep: model.option("timestep"),
        qpos0: model.array("qpos0").to_vec().leak(),
        body_masses: model.array("body_mass").to_vec().leak(),
        control_ranges: model.array("actuator_ctrlrange").as_chunks().0.to_vec().leak(),
        has_free_joint: model.joint(0).kind == JointKind::Free,
        hinges: hinges.leak(),
        islands: islands.leak(),
        limits: constraints::limits(model).leak(),
        pairs: constraints::pairs(model).leak(),
        stopping: Stopping {
            iterations: model.integer("iterations", 0),
            tolerance: model.option("tolerance"),
            line_evaluations: model.integer("ls_iterations", 0),
            line_tolerance: model.option("ls_tolerance"),
        },
    };
    Specialised { source, description }
}

fn fields(model: &Model, observed: &[&str], program: &mut Program) -> Fields {
    let (dofs, bodies, tendons) = (model.dofs(), model.bodies().end, model.count("tendon_adr"));
    let inputs = [model.count("qpos0"), dofs, dofs, model.count("actuator_ctrlrange") / 2];
    let [qpos, qvel, qacc_warmstart, ctrl] = inputs.map(|len| program.allocate(len));
    let mut optional = |name, len| program.allocate(if observed.contains(&name) { len } else { 0 });
    Fields {
        qpos,
        qvel,
        qacc_warmstart,
        ctrl,
        qfrc_actuator: optional("qfrc_actuator", dofs),
        qfrc_constraint: optional("qfrc_constraint", dofs),
        xpos: optional("xpos", 3 * bodies),
        xipos: optional("xipos", 3 * bodies),
        site_xpos: optional("site_xpos", 3 * model.count("site_bodyid")),
        cinert: optional("cinert", 10 * bodies),
        cvel: optional("cvel", 6 * bodies),
        ten_length: optional("ten_length", tendons),
        ten_velocity: optional("ten_velocity", tendons),
        cfrc_ext: optional("cfrc_ext", 6 * bodies),
    }
}

/// A forward pass up to the constraints. Returns the mass matrix and its factors, for later kernels.
fn smooth(
    model: &Model,
    fields: &Fields,
    actuation: &[Symbol],
    layout: &mut Layout,
    program: &mut Program,
) -> (TreeMatrix, Factors) {
    let (qpos, qvel) = (read(&fields.qpos), read(&fields.qvel));
    write(&fields.ten_length, tendons(model, |joint| qpos[model.joint(joint).position]));
    write(&fields.ten_velocity, tendons(model, |joint| qvel[model.joint(joint).dof]));

    let pose = Pose::new(model, &qpos, &read(&layout.half_angles));
    write(&fields.xpos, pose.bodies.iter().flat_map(|frame| frame.position.0));
    write(&fields.xipos, pose.inertial.iter().flat_map(|frame| frame.position.0));
    let sites = 0..model.count("site_bodyid");
    write(&fields.site_xpos, sites.flat_map(|site| pose.attached(model, "site", site).position.0));

    let centred = Centred::new(model, &pose);
    write(&fields.cinert, centred.inertias.iter().flat_map(|inertia| inertia.0));
    let geoms: Vec<_> =
        constraints::geoms(model).into_iter().map(|geom| pose.attached(model, "geom", geom)).collect();
    if !geoms.is_empty() {
        layout.geoms = program
            .publish(geoms.iter().flat_map(|geom| [geom.position.0, geom.rotation.axis(2).0].concat()));
        if constraints::pairs(model).iter().any(|pair| pair.geoms[1].shape == Shape::Cylinder) {
            layout.side_axes = program
                .publish(geoms.iter().flat_map(|geom| [0, 1].map(|it| geom.rotation.axis(it).0).concat()));
        }
        layout.motions = program.publish(centred.motions.iter().flat_map(|motion| motion.numbers()));
        layout.centre_of_mass = program.publish(centred.centres[1].0);
    }

    let movement = Movement::new(model, &centred, &qvel);
    write(&fields.cvel, movement.velocities.iter().flat_map(|velocity| velocity.numbers()));
    let (bias, fluid) = (movement.bias(model, &centred), movement.fluid(model, &pose, &centred));
    let passive = forces::passive(model, &qpos, &qvel);
    let force: Vec<_> =
        (0..model.dofs()).map(|dof| passive[dof] + fluid[dof] - bias[dof] + actuation[dof]).collect();
    layout.smooth_force = program.publish(force.clone());

    let mass = TreeMatrix::mass(model, &centred);
    layout.traces = program
        .publish(constraints::islands(model).into_iter().map(|dofs| sum(mass.diagonal[dofs].to_vec())));
    let (kept_mass, factors) = (mass.kept(program), mass.factor());
    let kept_factors = Factors(factors.0.kept(program));
    layout.smooth_acceleration = program.publish(factors.solve(force));
    (kept_mass, kept_factors)
}

/// Each fixed tendon's weighted sum of a value of its joints.
fn tendons(model: &Model, value: impl Fn(usize) -> Symbol) -> impl Iterator<Item = Symbol> {
    (0..model.count("tendon_adr")).map(move |tendon| {
        let parts = (model.integer("tendon_adr", tendon)..).take(model.integer("tendon_num", tendon));
        sum(parts.map(|part| value(model.integer("wrap_objid", part)) * model.number("wrap_prm", part)))
    })
}

/// Adds the solver's kernels. Returns the expression that makes the solver, and the islands.
fn solver(
    model: &Model,
    mass: &TreeMatrix,
    factors: &Factors,
    program: &mut Program,
) -> (String, Vec<Island>) {
    let islands = constraints::islands(model).into_iter().map(|dofs| Island { dofs, hessian: 0..0 });
    let mut islands: Vec<_> = islands.collect();
    let expression = match (model.integer("solver", 0), &mut islands[..]) {
        (0, [_]) => pgs(factors, program),
        (2, [island]) => newton(model, 0, island, mass, factors, program),
        (2, islands) => {
            program.vector_kernel("times_mass", model.dofs(), |x| mass.times(&x));
            let parts = islands.iter_mut().enumerate().map(|(index, island)| {
                let solver = newton(model, index, island, mass, factors, program);
                format!("Part::<V, {}>::boxed(zero, {solver})", island.dofs.len())
            });
            format!("Islands {{ times_mass, parts: vec![{}] }}", parts.collect::<Vec<_>>().join(", "))
        }
        (other, islands) => panic!("solver {other} is not supported with {} islands", islands.len()),
    };
    (expression, islands)
}

fn pgs(factors: &Factors, program: &mut Program) -> String {
    let dofs = factors.0.diagonal.len();
    program.vector_kernel("solve_mass", dofs, |force| factors.solve(force));
    let scales: Vec<_> = program.kernel("invert_pivots", &[], |program| {
        factors.0.diagonal.iter().map(|pivot| program.keep(pivot.sqrt().recip())).collect()
    });
    program.vector_kernel("solve_half", dofs, |row| {
        factors.solve_upper(row).into_iter().zip(scales).map(|(entry, scale)| entry * scale).collect()
    });
    "Pgs::new(PgsKernels { solve_mass, invert_pivots, solve_half })".to_string()
}

fn newton(
    model: &Model,
    index: usize,
    island: &mut Island,
    mass: &TreeMatrix,
    factors: &Factors,
    program: &mut Program,
) -> String {
    let (mass, factors) = (mass.block(island.dofs.clone()), Factors(factors.0.block(island.dofs.clone())));
    program.vector_kernel(&format!("times_mass{index}"), island.dofs.len(), |x| mass.times(&x));
    program.vector_kernel(&format!("solve_mass{index}"), island.dofs.len(), |force| factors.solve(force));
    let supports = constraints::pairs(model)
        .into_iter()
        .map(|pair| (pair.own_dofs[0] | pair.own_dofs[1]) >> island.dofs.start);
    island.hessian = hessian::kernels(program, &mass, &supports.collect::<Vec<_>>(), index);
    let kernels = ["times_mass", "solve_mass", "add_row", "factor", "update", "solve_hessian"];
    let fields = kernels.map(|name| format!("{name}: {name}{index}")).join(", ");
    format!("Newton::new(zero, {index}, NewtonKernels {{ {fields} }})")
}

/// Adds the integrator's kernels, and returns the expression that makes the integrator.
fn integrator(model: &Model, mut mass: TreeMatrix, program: &mut Program) -> &'static str {
    match model.integer("integrator", 0) {
        0 => {
            program.vector_kernel("solve_damped", model.dofs(), |force| {
                for (entry, damping) in mass.diagonal.iter_mut().zip(model.array("dof_damping")) {
                    *entry = *entry + model.option("timestep") * damping;
                }
                mass.factor().solve(force)
            });
            "Integrator::Euler { solve_damped }"
        }
        1 => "Integrator::RungeKutta",
        other => panic!("integrator {other} is not supported"),
    }
}
