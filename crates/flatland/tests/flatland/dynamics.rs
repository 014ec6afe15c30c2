use std::collections::HashSet;

use envyard_core::{Arguments, Columns, Command, Dict, Orders, Outcome};
use envyard_flatland::{
    Action, Cell, Choices, ComplexRails, Dimensions, Grid, Layout, Observer, Place, RandomRails, RandomState,
    SparseRails, TreeFormat, TreeObserver, TreeOptions, World, blueprint,
};

use crate::{generate, wander};

fn crowded_world(seed: u64) -> World {
    let sparse =
        SparseRails { n_cities: 9, max_rail_pairs_in_city: 1, p_level_free: 1.0, ..Default::default() };
    match seed % 4 {
        0 => generate(RandomRails::default(), [8, 8, 30], seed),
        1 => generate(ComplexRails { min_dist: 5, ..Default::default() }, [20, 20, 16], seed),
        2 => generate(SparseRails { line_length: 3, ..sparse }, [36, 36, 20], seed),
        _ => generate(sparse, [36, 36, 60], seed),
    }
    .unwrap()
}

#[test]
fn no_two_trains_share_a_resource_or_pass_through_each_other() {
    let mut shared_crossings = 0;
    for seed in 0..120 {
        let (mut world, mut rng) = (crowded_world(seed), RandomState::new(seed as u32));
        let level_free = world.scene().network().level_free().to_vec();
        let held = |world: &World| -> Vec<_> {
            let resource = |handle| {
                let place = world.place(handle);
                (place.cell, level_free.contains(&place.cell) && place.heading % 2 == 1)
            };
            let trains = world.trains().iter().enumerate();
            trains.map(|(handle, train)| train.state().is_on_map().then(|| resource(handle))).collect()
        };
        while !world.is_over() {
            let before = held(&world);
            wander(&mut world, &mut rng);
            let after = held(&world);
            let resources: HashSet<_> = after.iter().flatten().collect();
            assert_eq!(resources.len(), after.iter().flatten().count(), "seed {seed}");
            shared_crossings +=
                resources.iter().filter(|it| it.1 && resources.contains(&(it.0, false))).count();
            let moves = before.iter().zip(&after).filter_map(|(from, to)| from.zip(*to));
            let moves: HashSet<_> = moves.filter(|(from, to)| from != to).collect();
            for &(from, to) in &moves {
                assert!(from.0.distance(to.0) == 1 && !moves.contains(&(to, from)), "seed {seed}");
            }
        }
    }
    assert!(shared_crossings > 0, "no level-free crossing was ever shared");
}

fn started(world: &World) -> TreeObserver {
    let options = TreeOptions { predict_conflicts: true, tree_depth: 3, ..Default::default() };
    let mut observer = TreeObserver::new(TreeFormat::Nodes, options).unwrap();
    observer.start(world);
    observer
}

fn trees(observer: &mut TreeObserver, world: &World) -> Vec<f32> {
    let size = observer.parts(Dimensions::of(world.scene()))[0].size();
    let mut values = vec![0.0; size * world.trains().len()];
    observer.prepare(world);
    values.chunks_mut(size).enumerate().for_each(|(handle, tree)| observer.write(world, handle, 0, tree));
    values
}

#[test]
fn an_observer_that_keeps_its_work_equals_a_new_one() {
    for seed in 0..8 {
        let (mut world, mut rng) = (crowded_world(seed), RandomState::new(0));
        let mut observer = started(&world);
        while !world.is_over() {
            (0..=rng.below(8)).for_each(|_| wander(&mut world, &mut rng));
            assert!(trees(&mut observer, &world) == trees(&mut started(&world), &world), "seed {seed}");
        }
    }
}

#[test]
fn a_world_read_back_from_serde_has_the_same_future() {
    for seed in 0..12 {
        let (mut world, mut rng) = (crowded_world(seed), RandomState::new(0));
        (0..5 * seed).for_each(|_| wander(&mut world, &mut rng));
        let mut copy: World = rmp_serde::from_slice(&rmp_serde::to_vec(&world).unwrap()).unwrap();
        let mut copy_rng = rng.clone();
        while !world.is_over() {
            wander(&mut world, &mut rng);
            wander(&mut copy, &mut copy_rng);
        }
        assert!(trees(&mut started(&copy), &copy) == trees(&mut started(&world), &world), "seed {seed}");
        assert!(rmp_serde::to_vec(&copy).unwrap() == rmp_serde::to_vec(&world).unwrap(), "seed {seed}");
    }
}

#[test]
fn a_full_ring_is_deadlocked_only_if_a_train_faces_the_others() {
    let ring = Grid::new(2, vec![0x4002, 0x1200, 0x0048, 0x0810]).unwrap();
    let place = |row, col, heading| Place { cell: Cell { row, col }, heading };
    for (last_heading, is_deadlocked) in [(3, false), (2, true)] {
        let starts = [place(0, 0, 0), place(0, 1, 1), place(1, 1, 2), place(1, 0, last_heading)];
        let trips = [0, 1, 2, 3].map(|train| (starts[train], starts[(train + 2) % 4].cell));
        let mut rng = RandomState::new(0);
        let scene =
            Layout::direct(ring.clone(), &trips).unwrap().schedule(&[1.into(); 4], Vec::new(), &mut rng);
        let mut world = World::new(scene.unwrap().into(), Default::default(), rng).unwrap();
        world.step([]);
        world.step([Action::Forward; 4]);
        assert!(world.trains().iter().all(|train| train.state().is_on_map()));
        let mut choices = Choices::default();
        choices.update(&world);
        world.step([Action::Forward; 4]);
        for (train, &start) in starts.iter().enumerate() {
            assert_eq!(
                (choices.is_deadlocked(train), world.place(train) == start),
                (is_deadlocked, is_deadlocked)
            );
        }
    }
}

#[test]
fn a_world_that_is_over_stays_as_it_is() {
    let mut world = crowded_world(0);
    (0..10_000).for_each(|_| world.step([Action::Stop]));
    assert_eq!(world.elapsed_steps(), world.scene().max_steps());
}

#[test]
fn a_step_and_its_observations_allocate_nothing() -> envyard_core::Result<()> {
    let given = Dict::new().with("n_agents", 20).with("step_memory", 2).with("predict_conflicts", true);
    let given =
        given.with("x_dim", 50).with("n_cities", 4).with("line_length", 3).with("malfunction_interval", 50);
    let extra = vec!["penalties", "stops_served", "next_stop_distance", "deadlocked", "has_choice"];
    let given = given.with("extra_infos", extra).with("max_agents", 25);
    let mut sim = (blueprint(&Arguments { shared: given, ..Default::default() })?.build)(0..1)?;
    let mut outcome = Outcome::new(sim.spec(), 1);
    let [mut seen, mut actions] =
        [&sim.spec().observation, &sim.spec().action].map(|it| Columns::zeros(it, 1));
    sim.advance(&Orders { seeds: &[Some(3.into())], ..Orders::bare(&[Command::Reset]) }, &mut outcome)?;
    actions.rows_mut().get_mut::<i64>(0)?.fill(2);
    let mut step = || {
        outcome.clear();
        sim.advance(&Orders { actions: actions.rows(), ..Orders::bare(&[Command::Step]) }, &mut outcome)
            .unwrap();
        sim.observe(None, &mut seen.rows_mut()).unwrap();
        assert!(!outcome.over[0]);
    };
    // The first step copies the generator for the malfunctions.
    step();
    assert_eq!(allocation_counter::measure(|| (0..300).for_each(|_| step())).count_total, 0);
    Ok(())
}
