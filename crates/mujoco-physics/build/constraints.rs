//! The tables of a model's joint limits and of the geoms that can touch.

use crate::description::{Geom, Limit, Pair, Shape, Softness};
use crate::model::Model;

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
            tree: model.trees().iter().position(|tree| tree.contains(&joint.dof)).expect("a tree"),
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

fn geom(model: &Model, id: usize) -> Geom {
    let shape = match model.integer("geom_type", id) {
        0 => Shape::Floor,
        2 => Shape::Sphere,
        3 => Shape::Capsule,
        other => panic!("geoms of type {other} cannot collide"),
    };
    let is_level =
        model.row("geom_quat", id) == [1.0, 0.0, 0.0, 0.0] && model.integer("geom_bodyid", id) == 0;
    assert!(shape != Shape::Floor || is_level, "a plane must be level and fixed");
    let [radius, half_length, _] = model.row("geom_size", id);
    let half_length = if shape == Shape::Capsule { half_length } else { 0.0 };
    Geom { id, body: model.integer("geom_bodyid", id), shape, radius, half_length }
}

/// In the order in which MuJoCo lists contacts.
pub fn pairs(model: &Model) -> Vec<Pair> {
    let geoms = model.count("geom_type");
    let ids = (0..geoms).flat_map(|a| (a + 1..geoms).map(move |b| [a, b]));
    let mut pairs: Vec<_> =
        ids.filter(|&[a, b]| can_touch(model, a, b)).map(|ids| pair(model, ids)).collect();
    pairs.sort_by_key(|Pair { geoms: [a, b], .. }| (a.body.min(b.body), a.body.max(b.body), a.id, b.id));
    assert!(
        pairs.is_empty() || model.trees().len() == 1,
        "contacts are supported only in models of one tree"
    );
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
    let inverse_mass: f64 = geoms.iter().map(|geom| model.row::<2>("body_invweight0", geom.body)[0]).sum();
    let [first, second] =
        geoms.map(|geom| model.chain(geom.body).iter().fold(0, |bits, dof| bits | 1 << dof));
    let margin = ids.iter().map(|&id| model.number("geom_margin", id)).sum();
    let solids = geoms.iter().filter(|geom| geom.shape != Shape::Floor);
    Pair {
        geoms,
        own_dofs: [first & !second, second & !first],
        margin,
        reach: 1.001 * solids.fold(margin, |reach, geom| reach + geom.radius + geom.half_length),
        friction,
        inverse_mass: friction.map_or(inverse_mass, |mu| inverse_mass + mu * mu * inverse_mass),
        softness: softness(model, mean(model, "geom_solref", ids), mean(model, "geom_solimp", ids)),
    }
}
