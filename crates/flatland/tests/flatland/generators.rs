use std::collections::HashSet;

use envyard_flatland::{
    Cell, ComplexRails, FixedRails, Grid, Place, RandomRails, SparseRails, World, is_legal,
};

use crate::generate;

/// Read from the bits here, so that nothing is taken on the crate's own word.
fn successors(grid: &Grid, Place { cell, heading }: Place) -> impl Iterator<Item = Place> {
    let is_open = move |exit: &u8| grid.tile(cell) >> (15 - 4 * heading - exit) & 1 == 1;
    (0..4).filter(is_open).map(move |exit| Place { cell: cell.ahead(exit, 1), heading: exit })
}

fn moves_to(grid: &Grid, start: Place, target: Cell) -> Option<u32> {
    let (mut seen, mut front) = (HashSet::from([start]), vec![start]);
    for moves in 0.. {
        if front.is_empty() || front.iter().any(|place| place.cell == target) {
            return (!front.is_empty()).then_some(moves);
        }
        front = front
            .iter()
            .flat_map(|&place| successors(grid, place))
            .filter(|&next| seen.insert(next))
            .collect();
    }
    None
}

fn assert_playable(world: &World, seed: u64) {
    let (scene, grid) = (world.scene(), world.scene().grid());
    for (index, &tile) in grid.tiles().iter().enumerate() {
        let cell = grid.cell(index);
        assert!(is_legal(tile), "seed {seed}: tile {tile:#06x} at {cell}");
        for next in cell.places().flat_map(|place| successors(grid, place)) {
            assert!(grid.is_usable(next), "seed {seed}: the track at {cell} breaks off");
        }
    }
    for (handle, journey) in scene.journeys().iter().enumerate() {
        let moves = moves_to(grid, journey.start, journey.targets[0].cell);
        assert!(moves > Some(0), "seed {seed}: train {handle} cannot reach its target");
        assert_eq!(scene.distance(handle, journey.start), moves);
    }
}

#[test]
fn complex_maps_are_legal_and_their_targets_reachable() {
    for seed in 0..150 {
        let (height, width, trains) =
            (10 + seed as usize % 23, 12 + seed as usize % 17, 1 + seed as usize % 6);
        let min_dist = seed as u32 % 12;
        let rails = ComplexRails {
            nr_start_goal: Some(trains + seed as usize % 3),
            min_dist,
            max_dist: min_dist + 9,
            nr_extra: seed as usize % 4 * 10,
        };
        let world = generate(rails, [height, width, trains], seed).unwrap();
        assert_playable(&world, seed);
        let journeys = world.scene().journeys();
        let ends: Vec<Cell> = journeys.iter().flat_map(|it| [it.start.cell, it.targets[0].cell]).collect();
        assert!(ends.chunks(2).all(|pair| (min_dist..=min_dist + 9).contains(&pair[0].distance(pair[1]))));
        assert!((0..ends.len()).all(|i| ends[..i].iter().all(|other| other.distance(ends[i]) >= 2)));
    }
}

#[test]
fn extra_connections_add_switches() {
    let passages = |nr_extra| {
        let world = generate(ComplexRails { nr_extra, ..Default::default() }, [30, 30, 5], 1).unwrap();
        world.scene().grid().tiles().iter().map(|tile| tile.count_ones()).sum::<u32>()
    };
    assert!(passages(0) < passages(10) && passages(10) < passages(100));
}

#[test]
fn random_maps_are_legal_and_their_targets_reachable() {
    for seed in 0..150 {
        // The bits of the seed switch kinds off, so that the fallbacks are needed.
        let weights = std::array::from_fn(|kind| f64::from(kind == 1 || (seed * 37) >> kind & 1 == 0));
        let size = [3 + seed as usize % 14, 3 + seed as usize % 19, 1 + seed as usize % 8];
        assert_playable(
            &generate(RandomRails { cell_type_relative_proportion: weights }, size, seed).unwrap(),
            seed,
        );
    }
}

#[test]
fn the_weights_choose_the_tiles() {
    let diamonds = std::array::from_fn(|kind| f64::from(kind == 3));
    let world = generate(RandomRails { cell_type_relative_proportion: diamonds }, [6, 7, 1], 0).unwrap();
    assert_eq!(world.scene().grid().tiles().iter().filter(|&&tile| tile == 0x8421).count(), 4 * 5);
}

#[test]
fn lines_with_stops_are_drawn_on_every_seed() {
    // The reference fails on some of these, when a line is cut shorter than the first.
    for seed in 0..60 {
        let rails =
            SparseRails { n_cities: 4, max_rail_pairs_in_city: 2, line_length: 3, ..Default::default() };
        let world = generate(rails, [40, 40, 8], seed).unwrap();
        assert!(world.scene().journeys().iter().all(|journey| journey.stops.len() <= 1));
    }
}

#[test]
fn fixed_rails_get_new_lines_between_their_stations() {
    let first = generate(SparseRails { n_cities: 3, ..Default::default() }, [40, 40, 2], 0).unwrap();
    let network = first.scene().network();
    let stations: HashSet<Cell> = network.cities().iter().flat_map(|city| city.stations.clone()).collect();
    let mut used = HashSet::new();
    for seed in 0..30 {
        let world = generate(FixedRails::new(network.clone(), 2), [40, 40, 1 + seed as usize], seed).unwrap();
        assert_playable(&world, seed);
        assert_eq!(world.scene().grid(), network.grid());
        used.extend(world.scene().journeys().iter().flat_map(|it| [it.start.cell, it.targets[0].cell]));
    }
    assert_eq!(used, stations);
}

#[test]
fn impossible_parameters_are_named() {
    let complex =
        |pairs, min_dist| ComplexRails { nr_start_goal: Some(pairs), min_dist, ..Default::default() };
    let cases = [
        (generate(SparseRails::default(), [15, 15, 2], 0), "two cities do not fit"),
        (generate(SparseRails::default(), [30, 5000, 2], 0), "1 to 1024"),
        (generate(SparseRails::default(), [30, 30, 0], 0), "n_agents"),
        (generate(complex(2, 5), [20, 20, 3], 0), "at least n_agents"),
        (generate(complex(2, 39), [20, 20, 2], 0), "min_dist=39"),
        (generate(complex(3, 38), [20, 20, 2], 0), "of nr_start_goal=3 pairs could be joined"),
        (generate(complex(90, 2), [20, 20, 2], 0), "of nr_start_goal=90 pairs could be joined"),
        (generate(RandomRails::default(), [2, 9, 1], 0), "at least 3"),
    ];
    for (result, cause) in cases {
        let message = result.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
