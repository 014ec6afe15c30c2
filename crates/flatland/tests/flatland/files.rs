use std::path::Path;

use envyard_flatland::{
    Dimensions, Generator, GlobalObserver, Observer, Penalties, RandomState, Rewards, Scenario, Traction,
    TreeFormat, TreeObserver, TreeOptions,
};
use serde::Serialize;

use crate::wander;

/// A line between two dead ends, as it would have been saved in 2019.
fn line_of_2019(length: usize) -> Vec<u8> {
    type Agent = ((usize, usize), u8, (usize, usize));
    #[derive(Serialize)]
    struct File {
        grid: [Vec<u16>; 1],
        agents_static: [Agent; 1],
    }
    let grid = [[vec![0x0004], vec![0x0401; length - 2], vec![0x0100]].concat()];
    rmp_serde::to_vec_named(&File { grid, agents_static: [((0, 1), 1, (0, length - 2))] }).unwrap()
}

/// The same line, four cells long, as a pickle.
const PICKLED_LINE: &[u8] = b"\x80\x04}(\x8c\x04grid]](K\x04M\x01\x04M\x01\x04M\x00\x01ea\
    \x8c\x0dagents_static]K\x00K\x01\x86K\x01K\x00K\x02\x86\x87au.";

/// And in protocol 0, with a grid of NumPy's.
const LINE_AS_TEXT: &[u8] =
    b"(dp0\nVgrid\ncnumpy.core.multiarray\n_reconstruct\n(tR(I1\n(I1\nI4\ntcnumpy\ndtype\n(Vu2\ntR\
    (I3\nV<\ntbI00\nc_codecs\nencode\n(V\x04\\u0000\x01\x04\x01\x04\\u0000\x01\nVlatin1\ntRtbs\
    Vagents_static\n(l((I0\nI1\ntI1\n(I0\nI2\nttas.";

fn lines() -> [Vec<u8>; 3] {
    [line_of_2019(9), PICKLED_LINE.to_vec(), LINE_AS_TEXT.to_vec()]
}

fn refusal(bytes: &[u8]) -> String {
    Scenario::from_bytes(bytes).expect_err("the file must be refused").to_string()
}

fn play(scenario: &Scenario) {
    let mut world = scenario.generate_unseeded(Traction::default(), RandomState::new(0)).unwrap();
    let options = TreeOptions { predict_conflicts: true, ..Default::default() };
    let tree = TreeObserver::new(TreeFormat::Normalized, options).unwrap();
    let mut rng = RandomState::new(1);
    for _ in 0..20 {
        wander(&mut world, &mut rng);
        Penalties::ECML_2026.assign(&world, &mut vec![0.0; world.trains().len()]);
    }
    for mut observer in [Box::new(tree) as Box<dyn Observer>, Box::new(GlobalObserver::default())] {
        observer.start(&world);
        observer.prepare(&world);
        let parts = observer.parts(Dimensions::of(world.scene()));
        let handle = rng.below(world.trains().len());
        parts
            .iter()
            .enumerate()
            .for_each(|(i, part)| observer.write(&world, handle, i, &mut vec![0.0; part.size()]));
    }
}

#[test]
fn a_file_without_a_timetable_gets_a_limit_that_lets_its_trains_arrive() {
    let limit = |length| Scenario::from_bytes(&line_of_2019(length)).unwrap().scene().max_steps();
    // A path of 200 places: ceil(1.5 * 200) + 0.2 * 200.
    assert_eq!([limit(9), limit(202)], [100, 340]);
}

fn check_cuts(bytes: &[u8]) {
    play(&Scenario::from_bytes(bytes).unwrap());
    let lengths = (0..bytes.len()).rev().step_by(1 + bytes.len() / 200);
    lengths.for_each(|length| drop(refusal(&bytes[..length])));
}

fn check_alterations(original: &[u8]) {
    let (mut rng, mut refused) = (RandomState::new(7), 0);
    for _ in 0..(4_000_000 / original.len()).min(2000) {
        let mut bytes = original.to_vec();
        for _ in 0..=rng.below(2) {
            let at = rng.below(bytes.len());
            bytes[at] = if rng.below(2) == 0 { rng.below(256) as u8 } else { bytes[at] ^ 1 << rng.below(8) };
        }
        match Scenario::from_bytes(&bytes) {
            Ok(scenario) => play(&scenario),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
}

#[test]
fn a_cut_file_is_an_error() {
    lines().iter().for_each(|bytes| check_cuts(bytes));
}

#[test]
fn an_altered_file_is_refused_or_plays() {
    lines().iter().for_each(|bytes| check_alterations(bytes));
}

#[test]
#[ignore = "needs the published scenarios"]
fn published_scenarios_that_are_cut_or_altered_are_refused_or_play() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/flatland");
    for name in [
        "Test_00_Level_8/serialised_state/Test_00_Level_8.pkl",
        "olten/serialised_state/olten.pkl",
        "ecml2026_level_0_scenario_1.pkl",
    ] {
        let bytes = std::fs::read(data.join(name)).expect(name);
        check_cuts(&bytes);
        check_alterations(&bytes);
    }
}

#[test]
fn only_a_pickle_may_have_bytes_after_its_end() {
    assert!(refusal(&[&line_of_2019(9)[..], b"N"].concat()).contains("follow its end"));
    play(&Scenario::from_bytes(&[PICKLED_LINE, b"\n"].concat()).unwrap());
}

#[test]
fn a_pickle_that_names_another_class_is_an_error() {
    let by_line = refusal(b"\x80\x03cos\nsystem\nX\x04\x00\x00\x00true\x85R.");
    assert!(by_line.contains("names os.system"), "{by_line}");
    let by_stack = refusal(b"\x80\x04\x8c\x05numpy\x8c\x04load\x93.");
    assert!(by_stack.contains("names numpy.load"), "{by_stack}");
}

#[test]
fn files_past_the_limits_are_refused() {
    let nested = |start: &[u8], repeated: u8| refusal(&[start, &[repeated; 100_000]].concat());
    for message in [nested(b"\x80\x04N", 0x85), nested(b"\x80\x04", b'('), nested(b"\x81\xa1a", 0x91)] {
        assert!(message.contains("nest more than 64 deep"), "{message}");
    }
    assert!(refusal(b"\x81\xa4grid\xdd\xff\xff\xff\xff").contains("more than 16777216 values"));
    // One row, referred to two thousand times.
    let tall = [&b"\x80\x04}\x8c\x04grid](]K\x00a\x94"[..], &b"h\x00".repeat(2000), b"es."].concat();
    assert!(refusal(&tall).contains("1 to 1024 cells"));
}

#[test]
fn an_error_names_the_file() {
    let message = Scenario::load("no/such/scenario.pkl").unwrap_err().to_string();
    assert!(message.contains("no/such/scenario.pkl"), "{message}");
}
