//! A model's numbers, under the names that `MjModel` gives them.

use std::collections::HashMap;
use std::ops::Range;

use crate::algebra::{Quaternion, Vector};
use crate::symbol::Symbol;

pub struct Model {
    arrays: HashMap<String, Vec<f64>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum JointKind {
    Free,
    Slide,
    Hinge,
}

#[derive(Clone, Copy)]
pub struct Joint {
    pub id: usize,
    pub kind: JointKind,
    pub body: usize,
    /// Its first index in `qpos`.
    pub position: usize,
    /// Its first index in `qvel`.
    pub dof: usize,
}

impl Model {
    /// Reads a file of scripts/mujoco_models.py.
    pub fn parse(text: &str) -> Self {
        let array = |line: &str| {
            let mut words = line.split(' ');
            let name = words.next().expect("a name").to_string();
            (name, words.map(|word| word.parse().expect("a number")).collect())
        };
        Self { arrays: text.lines().filter(|line| !line.starts_with('#')).map(array).collect() }
    }

    pub fn array(&self, name: &str) -> &[f64] {
        self.arrays.get(name).unwrap_or_else(|| panic!("the model has no {name}"))
    }

    pub fn option(&self, name: &str) -> f64 {
        self.array(name)[0]
    }

    pub fn number(&self, name: &str, id: usize) -> f64 {
        self.array(name)[id]
    }

    pub fn integer(&self, name: &str, id: usize) -> usize {
        self.number(name, id) as usize
    }

    /// One row of an array that has `N` columns.
    pub fn row<const N: usize>(&self, name: &str, id: usize) -> [f64; N] {
        self.array(name).as_chunks().0[id]
    }

    pub fn vector(&self, name: &str, id: usize) -> Vector<Symbol> {
        Vector(self.row(name, id).map(Symbol::of))
    }

    pub fn quaternion(&self, name: &str, id: usize) -> Quaternion<Symbol> {
        Quaternion(self.row(name, id).map(Symbol::of))
    }

    /// How many entries an array of one column has.
    pub fn count(&self, name: &str) -> usize {
        self.array(name).len()
    }

    pub fn dofs(&self) -> usize {
        self.count("dof_bodyid")
    }

    /// All but the world, which is body 0. Parents come before their children.
    pub fn bodies(&self) -> Range<usize> {
        1..self.count("body_parentid")
    }

    pub fn parent(&self, body: usize) -> usize {
        self.integer("body_parentid", body)
    }

    pub fn joints(&self) -> impl Iterator<Item = Joint> {
        (0..self.count("jnt_type")).map(|id| Joint {
            id,
            kind: match self.integer("jnt_type", id) {
                0 => JointKind::Free,
                2 => JointKind::Slide,
                3 => JointKind::Hinge,
                other => panic!("joints of type {other} are not supported"),
            },
            body: self.integer("jnt_bodyid", id),
            position: self.integer("jnt_qposadr", id),
            dof: self.integer("jnt_dofadr", id),
        })
    }

    pub fn joints_of(&self, body: usize) -> impl Iterator<Item = Joint> {
        self.joints().filter(move |joint| joint.body == body)
    }

    pub fn joint(&self, id: usize) -> Joint {
        self.joints().nth(id).expect("a joint")
    }

    /// The dofs that move `body`, root first.
    pub fn chain(&self, body: usize) -> Vec<usize> {
        let mut chain = if body == 0 { Vec::new() } else { self.chain(self.parent(body)) };
        chain.extend((0..self.dofs()).filter(|&dof| self.integer("dof_bodyid", dof) == body));
        chain
    }

    /// The earlier dofs with which `dof` shares an entry of the mass matrix, root first.
    pub fn ancestors(&self, dof: usize) -> Vec<usize> {
        let mut chain = self.chain(self.integer("dof_bodyid", dof));
        chain.retain(|&other| other < dof && self.integer("dof_simplenum", dof) == 0);
        chain
    }

    /// The dofs of each body that hangs from the world, with its descendants'.
    pub fn trees(&self) -> Vec<Range<usize>> {
        let root = |dof: &usize| self.integer("body_rootid", self.integer("dof_bodyid", *dof));
        let dofs: Vec<_> = (0..self.dofs()).collect();
        dofs.chunk_by(|a, b| root(a) == root(b)).map(|tree| tree[0]..tree[0] + tree.len()).collect()
    }

    /// The dofs that move `body`, as bits.
    pub fn dof_bits(&self, body: usize) -> u32 {
        self.chain(body).iter().fold(0, |bits, dof| bits | 1 << dof)
    }

    /// Adds each body's value to its parent's, last body first.
    pub fn sum_over_subtrees<T: Copy>(&self, mut values: Vec<T>, add: impl Fn(T, T) -> T) -> Vec<T> {
        for body in self.bodies().rev() {
            values[self.parent(body)] = add(values[self.parent(body)], values[body]);
        }
        values
    }
}
