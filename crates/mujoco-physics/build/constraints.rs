//! The tables of a model's joint limits and of the geoms that can touch.

use std::ops::Range;

use crate::description::{Geom, Limit, Pair, Shape, Softness};
use crate::model::{JointKind, Model};

fn softness(model: &Model, solref: [f64; 2], solimp: [f64; 5]) -> Softness {
    assert!(
        solref[1] == 1.0 && solimp[3..] == [0.5, 2.0],
        "only the default damping ratio and curve are supported"
    );
    let [near, far] = [solimp[0], solimp[1]].map(|impedance| impedance.clamp(0.0001, 0.9999));
    let time = solref[0].max(2.0 * model.option("timestep"));
    let (stiffness, damping) = (1.0 / (far * far * time * time), 2.0 / (far * time));
    Softness { near, far, width: solimp[2], stiffness, damping }
}

pub fn limits(model: &Model) -> Vec<Limit> {
    let limited = model.joints().filter(|joint| model.integer("jnt_limited", joint.id) == 1);
    let limits = limited.map(|joint| {
        let ([lower, upper], margin) =
            (model.row("jnt_range", joint.id), model.number("jnt_margin", joint.id));
        assert!(upper - lower > 2.0 * margin, "a joint must not be at both limits at once");
        Limit {
            position: joint.position,
            dof: joint.dof,
            island: island(model, 1 << joint.dof),
            lower,
            upper,
            margin,
            inverse_mass: model.number("dof_invweight0", joint.dof),
            softness: softness(model, model.row("jnt_solref", joint.id), model.row("jnt_solimp", joint.id)),
        }
    });
    limits.collect()
}

fn can_touch(model: &Model, a: usize, b: usize) -> bool {
    let attracts = |a, b| model.integer("geom_contype", a) & model.integer("geom_conaffinity", b) != 0;
    let weld = |body| model.integer("body_weldid", body);
    let [first, second] = [a, b].map(|geom| weld(model.integer("geom_bodyid", geom)));
    let is_parent = |parent, child| parent != 0 && weld(model.parent(child)) == parent;
    (attracts(a, b) || attracts(b, a))
        && first != second
        && !is_parent(first, second)
        && !is_parent(second, first)
}

fn touching(model: &Model) -> Vec<[usize; 2]> {
    let geoms = model.count("geom_type");
    let ids = (0..geoms).flat_map(|a| (a + 1..geoms).map(move |b| [a, b]));
    ids.filter(|&[a, b]| can_touch(model, a, b)).collect()
}

/// The geoms that can touch another.
pub fn geoms(model: &Model) -> Vec<usize> {
    let touching = touching(model);
    (0..model.count("geom_type")).filter(|id| touching.as_flattened().contains(id)).collect()
}

fn bits(dofs: &Range<usize>) -> u32 {
    dofs.clone().fold(0, |bits, dof| bits | 1 << dof)
}

/// The dofs of each tree, after those of the first two together if they can touch.
pub fn islands(model: &Model) -> Vec<Range<usize>> {
    let (mut islands, dofs_of) = (model.trees(), |geom| model.dof_bits(model.integer("geom_bodyid", geom)));
    let is_in_one_tree = |dofs: u32| islands.iter().any(|tree| dofs & !bits(tree) == 0);
    if !touching(model).into_iter().all(|[a, b]| is_in_one_tree(dofs_of(a) | dofs_of(b))) {
        islands.insert(0, 0..islands[1].end);
    }
    islands
}

/// The smallest that has all `dofs`.
fn island(model: &Model, dofs: u32) -> usize {
    islands(model)
        .iter()
        .rposition(|island| dofs & !bits(island) == 0)
        .expect("only the first two trees may touch")
}

fn geom(model: &Model, id: usize) -> Geom {
    let shape = match model.integer("geom_type", id) {
        0 => Shape::Floor,
        2 => Shape::Sphere,
        3 => Shape::Capsule,
        5 => Shape::Cylinder,
        other => panic!("geoms of type {other} cannot collide"),
    };
    let body = model.integer("geom_bodyid", id);
    let is_level = [model.row("geom_quat", id), model.row("body_quat", body)] == [[1.0, 0.0, 0.0, 0.0]; 2];
    assert!(shape != Shape::Floor || (is_level && body == 0), "a plane must be level and fixed");
    let slides = model.parent(body) == 0
        && model
            .joints_of(body)
            .all(|it| it.kind == JointKind::Slide && model.row::<3>("jnt_axis", it.id)[2] == 0.0);
    assert!(
        shape != Shape::Cylinder || (is_level && slides),
        "a cylinder must be upright and slide on the floor"
    );
    // Only then does it not matter about which centre its dofs' motions are taken.
    assert!(
        slides || model.integer("body_rootid", body) == 1,
        "a geom outside the first tree must only slide"
    );
    let [radius, half_length, _] = model.row("geom_size", id);
    let half_length = if matches!(shape, Shape::Capsule | Shape::Cylinder) { half_length } else { 0.0 };
    Geom { id: geoms(model).partition_point(|&other| other < id), body, shape, radius, half_length }
}

/// In the order in which MuJoCo lists contacts.
pub fn pairs(model: &Model) -> Vec<Pair> {
    let mut pairs: Vec<_> = touching(model).into_iter().map(|ids| pair(model, ids)).collect();
    pairs.sort_by_key(|Pair { geoms: [a, b], .. }| (a.body.min(b.body), a.body.max(b.body), a.id, b.id));
    pairs
}

fn mean<const N: usize>(model: &Model, name: &str, ids: [usize; 2]) -> [f64; N] {
    let [a, b] = ids.map(|id| model.row::<N>(name, id));
    std::array::from_fn(|index| 0.5 * a[index] + 0.5 * b[index])
}

fn pair(model: &Model, mut ids: [usize; 2]) -> Pair {
    ids.sort_by_key(|&id| model.integer("geom_type", id));
    let geoms = ids.map(|id| geom(model, id));
    let friction = match ids.map(|id| model.integer("geom_condim", id)).into_iter().max() {
        Some(1) => None,
        Some(3) => ids.map(|id| model.row::<3>("geom_friction", id)[0]).into_iter().reduce(f64::max),
        _ => panic!("only condim 1 and 3 are supported"),
    };
    assert!(friction.is_none() || geoms[0].shape == Shape::Floor, "only the floor may have friction");
    assert!(
        geoms[1].shape != Shape::Cylinder
            || (friction.is_none() && matches!(geoms[0].shape, Shape::Floor | Shape::Capsule)),
        "a cylinder may touch only the floor and capsules, without friction"
    );
    let inverse_mass: f64 = geoms.iter().map(|geom| model.row::<2>("body_invweight0", geom.body)[0]).sum();
    let [first, second] = geoms.map(|geom| model.dof_bits(geom.body));
    let margin = ids.iter().map(|&id| model.number("geom_margin", id)).sum();
    let solids = geoms.iter().filter(|geom| geom.shape != Shape::Floor);
    Pair {
        geoms,
        own_dofs: [first & !second, second & !first],
        island: island(model, first | second),
        margin,
        reach: 1.001 * solids.fold(margin, |reach, geom| reach + geom.radius + geom.half_length),
        friction,
        inverse_mass: friction.map_or(inverse_mass, |mu| inverse_mass + mu * mu * inverse_mass),
        softness: softness(model, mean(model, "geom_solref", ids), mean(model, "geom_solimp", ids)),
    }
}
