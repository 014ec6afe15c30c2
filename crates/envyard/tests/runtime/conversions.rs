//! Rust's own types as actions, as arguments and as what is read.

use envyard::filters::Padding;
use envyard::{
    Action, Actions, Array, BuiltinFilter, Config, Context, DType, Dict, Env, ErrorKind, FilterConfig,
    Observation, Preprocess, Registry, RenderMode, Result, Space, Transition, Value, VecEnv, bf16, f16,
};
use serde::{Deserialize, Serialize};

/// Observes its last action.
#[derive(Serialize, Deserialize)]
struct Mirror(Space, Value);

impl Env for Mirror {
    fn spaces(&self) -> (Space, Space) {
        (self.0.clone(), self.0.clone())
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        self.1 = self.0.sample(context.rng)?;
        Ok(())
    }

    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        self.1 = action.value();
        context.info_value("last", Dict::new().with("action", &self.1));
        Ok(Transition::new(0.0, false))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_value(&self.1)
    }
}

fn mirrors_with(space: &Space, config: Config) -> Result<VecEnv> {
    let (mut registry, space) = (Registry::default(), space.clone());
    registry.register("Mirror-v0", move |_| Ok(Mirror(space.clone(), Value::None)));
    let mut envs = registry.make_vec(&config.num_envs(2))?;
    envs.reset(0).map(|_| envs)
}

fn mirrors(space: &Space) -> VecEnv {
    mirrors_with(space, Config::new("Mirror-v0")).unwrap()
}

fn floats(shape: &[usize]) -> Space {
    Space::uniform(shape, -9f32, 9.0)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

/// What two mirrors show after these actions.
fn shown(space: &Space, actions: &(impl Actions + ?Sized)) -> Result<String> {
    mirrors(space).step(actions).map(|step| format!("{:?}", step.observations))
}

#[test]
fn batches_of_every_form_reach_the_envs() {
    let discrete = &Space::discrete(5);
    for seen in
        [shown(discrete, &[3, 4]), shown(discrete, &vec![3usize, 4]), shown(discrete, &[3f32, 4.0][..])]
    {
        assert_eq!(seen.unwrap(), "[3, 4]");
    }
    let (rows, space) = ([[0.5f32, 1.0], [-2.0, 3.0]], &floats(&[2]));
    for seen in [
        shown(space, &rows),
        shown(space, &[[0.5, 1.0], [-2.0, 3.0]]),
        shown(space, &rows.map(Vec::from).to_vec()),
        shown(space, &rows.map(Array::from)),
        shown(space, &[(0.5, 1usize), (-2.0, 3)]),
        shown(space, &[0.5, 1.0, -2.0, 3.0].map(bf16::from_f32)),
        shown(space, &[0.5, 1.0, -2.0, 3.0].map(f16::from_f32)),
    ] {
        assert_eq!(seen.unwrap(), "[float32[2] [0.5, 1.0], float32[2] [-2.0, 3.0]]");
    }
    let step = mirrors(&floats(&[2, 2])).step(&[[[0.0; 2]; 2], rows]).unwrap();
    assert_eq!(step.observations.read::<[[f32; 2]; 2]>(1).unwrap(), rows);

    let pair = Space::Tuple(vec![Space::discrete(5), floats(&[1])]);
    assert_eq!(
        shown(&pair, &[(1usize, 0.5f32), (2, 1.5)]).unwrap(),
        "[(1, float32[1] [0.5]), (2, float32[1] [1.5])]"
    );
    let text = Space::Text { min_length: 1, max_length: 3, charset: "ab".into() };
    assert_eq!(shown(&text, &["a", "bb"]).unwrap(), r#"["a", "bb"]"#);
}

#[test]
fn an_action_that_would_change_is_refused() {
    let (discrete, two) = (&Space::discrete(5), &floats(&[2]));
    let half = &Space::uniform(&[1], f16::NEG_INFINITY, f16::INFINITY);
    for (seen, words) in [
        (shown(discrete, &[0, usize::MAX]), "env 1: the action 18446744073709551615"),
        (shown(discrete, &[Value::from(0), usize::MAX.into()]), "env 1: 18446744073709551615 is not"),
        (shown(discrete, &[0.5f32, 1.0]), "env 0: the action 0.5"),
        (shown(two, &[[0.0, 0.0], [0.0, 1e300]]), "env 1: the action 1e300"),
        (shown(two, &[vec![0.0, 0.0], vec![0.0, 1e300]]), "env 1: 1e300 is too large for a float32"),
        (shown(half, &[70_000, 0]), "env 0: the action 70000"),
        (shown(two, &[vec![0.0, 0.0], vec![0.0]]), "env 1: expected shape [2]"),
        (shown(&floats(&[3]), &[[0.0; 2]; 3]), "shape [2, 3], got shape [3, 2]"),
        (shown(two, &[(0.0, 0.0)]), "expected 2 actions"),
    ] {
        assert_refused(seen, ErrorKind::InvalidAction, words);
    }
    assert!(shown(two, &[[0.0, f64::INFINITY], [0.0, 1e30]]).is_ok());
}

#[test]
fn one_env_takes_a_plain_number_for_a_box_of_one() {
    let step = |action: Value| {
        let mut env = Config::new("Pendulum-v1").set("g", 9.5f32).make().unwrap();
        env.reset(0).and_then(|_| env.step(action)).unwrap()
    };
    let expected = step(Array::from([0.1f32]).into());
    for action in [0.1f32.into(), 0.1.into(), [0.1f32].into(), vec![0.1].into(), (&[0.1f32][..]).into()] {
        assert_eq!(step(action), expected);
    }
}

#[test]
fn arguments_keep_their_numbers_or_are_refused() {
    let lake = Config::new("FrozenLake-v1").set("desc", ["SF", "HG"]).set("is_slippery", false);
    let mut lake = lake.set("reward_schedule", (7usize, -1i8, 0.25f32)).make().unwrap();
    lake.reset(0).unwrap();
    assert_eq!([2usize, 1].map(|action| lake.step(action).unwrap().reward), [0.25, 7.0]);

    let mock = |length: Value| Config::new("mock/Constant-v0").set("episode_length", length).make();
    assert_refused(mock(u64::MAX.into()), ErrorKind::FailedConversion, "18446744073709551615");
    assert_refused(mock(2.5f32.into()), ErrorKind::WrongType, "`episode_length`: expected an integer");
}

fn rooms() -> Space {
    let camera = Space::dict([("depth", floats(&[1])), ("left", floats(&[2, 2]))]);
    let hand = Space::Tuple(vec![Space::discrete(300), Space::discrete(2)]);
    let name = Space::Text { min_length: 1, max_length: 3, charset: "ab".into() };
    Space::dict([("camera", camera), ("hand", hand), ("name", name)])
}

fn room(card: usize) -> Dict {
    let camera = Dict::new().with("depth", 0.5).with("left", [[1, 2], [3, 4]]);
    Dict::new().with("camera", camera).with("hand", (card, true)).with("name", "ab")
}

#[test]
fn one_call_reads_an_observation_a_leaf_or_an_info() {
    let step = mirrors(&rooms()).step(&[room(7), room(299)]).unwrap();
    let seen = &step.observations;
    assert_eq!(seen.row_at::<f32>(1, "camera.left").unwrap(), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(seen.read_at::<Vec<u8>>(1, "camera.left").unwrap(), [1, 2, 3, 4]);
    assert_eq!(seen.read_at::<Vec<(f64, i8)>>(1, "camera.left").unwrap(), [(1.0, 2), (3.0, 4)]);
    assert_eq!(seen.read_at::<f32>(0, "camera.depth").unwrap(), 0.5);
    assert_eq!(seen.read_at::<(usize, bool)>(1, "hand").unwrap(), (299, true));
    assert_eq!(seen.read_at::<String>(0, "name").unwrap(), "ab");
    assert_eq!(step.infos.read_at::<u8>(0, "last.action.hand.0").unwrap(), 7);

    assert_refused(
        seen.read_at::<u8>(1, "hand.0"),
        ErrorKind::FailedConversion,
        "`hand.0`: 299 does not fit the type u8",
    );
    assert_refused(seen.read_at::<usize>(1, "camera.depth"), ErrorKind::FailedConversion, "0.5");
    assert_refused(Value::from(1e300).read::<f32>(), ErrorKind::FailedConversion, "1e300");
    assert_refused(seen.read_at::<f32>(1, "camera.left"), ErrorKind::WrongType, "expected one number");
    assert_refused(
        seen.read_at::<[f32; 3]>(1, "camera.left"),
        ErrorKind::WrongType,
        "expected 3 items, got 4",
    );
    assert_refused(seen.read_at::<f32>(1, "cam"), ErrorKind::WrongType, "there is no \"cam\"");
    assert_refused(seen.row::<f32>(1), ErrorKind::WrongType, "by its path");
    assert_refused(seen.read::<Value>(2), ErrorKind::InvalidArgument, "no env 2 among 2");
    assert_refused(step.infos.read_at::<u8>(2, "last"), ErrorKind::InvalidArgument, "no env 2 among 2");
}

#[test]
fn keys_are_picked_and_dropped_at_any_depth() {
    use BuiltinFilter::{DropKeys, PickKeys};
    let filtered = |filter: FilterConfig| {
        let step =
            mirrors_with(&rooms(), Config::new("Mirror-v0").filter(filter))?.step(&[room(7), room(8)])?;
        Ok(step.observations.value(1).to_string())
    };
    for (filter, expected) in [
        (PickKeys(&["name", "hand"]).into(), r#"{"hand": (8, 1), "name": "ab"}"#),
        (PickKeys(&["hand.1", "hand.0"]).into(), r#"{"hand": (1, 8)}"#),
        (DropKeys(&["camera", "hand.0"]).into(), r#"{"hand": (1), "name": "ab"}"#),
        (
            PickKeys(&["camera"]).set("drop_keys", ["camera.left"]),
            r#"{"camera": {"depth": float32[1] [0.5]}}"#,
        ),
    ] {
        assert_eq!(filtered(filter).unwrap(), expected);
    }
    for (filter, words) in [
        (DropKeys(&["cam"]).into(), "no key \"cam\"; its keys are [\"camera\", \"camera.depth\""),
        (PickKeys(&["name"]).set("drop_keys", ["name"]), "would be left"),
        ("filter_observation".into(), "it needs `filter_keys`"),
    ] {
        assert_refused(filtered(filter), ErrorKind::InvalidArgument, words);
    }
}

#[test]
fn enums_mean_what_their_texts_do() {
    use BuiltinFilter::*;
    let written = r#"
        env = "PongNoFrameskip-v4"
        preprocess = "Eval"
        render_mode = "RGB-Array"
        filters = [
            { name = "frame_stack", stack_size = 2, padding_type = "zero" },
            { name = "dtype", dtype = "float16" },
            { name = "resize", shape = [3, 4] },
            { name = "clip_reward", min_reward = -2.0, max_reward = 3.0 },
        ]
    "#;
    let config =
        Config::new("PongNoFrameskip-v4").preprocess(Preprocess::Eval).render_mode(RenderMode::RgbArray);
    let config =
        config.filter(FrameStack(2).set("padding_type", Padding::Zeros)).filter(Dtype(DType::Float16));
    let config = config.filter(Resize { height: 3, width: 4 }).filter(ClipReward(-2.0, 3.0));
    assert_eq!(config, Config::from_toml(written).unwrap());
    assert_eq!(
        (config.preprocess.unwrap(), config.render_mode.unwrap()),
        ("eval".into(), "rgb_array".into())
    );
    assert_eq!(Config::default().render_mode("Depth_array").render_mode.unwrap(), "Depth_array");

    let pictures = Space::uniform(&[4, 4, 3], 0u8, 255);
    let config =
        [Grayscale, Dtype(DType::Float32), ClipObservation(0.0, 9.0), RescaleObservation(2.0, 3.0), Flatten];
    let envs =
        mirrors_with(&pictures, config.into_iter().fold(Config::new("Mirror-v0"), Config::filter)).unwrap();
    assert_eq!(*envs.observation_space(), Space::uniform(&[16], 2f32, 3.0));
    let config = [ClipAction, NormalizeObservation, NormalizeReward];
    let config =
        config.into_iter().fold(Config::new("Pendulum-v1").filter(RescaleAction(0.0, 1.0)), Config::filter);
    assert_eq!(config.make_vec().unwrap().filter_statistics().unwrap().len(), 2);
}
