//! Text observations of native envs.

use envyard::{
    Action, Autoreset, Config, Context, Env, ErrorKind, Observation, Registry, Result, Space, Transition,
};

/// Shows the word that its action picks. The last word ends the episode.
#[derive(serde::Serialize, serde::Deserialize)]
struct Words(usize);

const WORDS: [&str; 4] = ["", "a rather long one", "größe", "end"];

impl Env for Words {
    fn spaces(&self) -> (Space, Space) {
        let word = Space::Text { min_length: 0, max_length: 20, charset: WORDS.concat() };
        (Space::dict([("word", word), ("index", Space::discrete(4))]), Space::discrete(4))
    }

    fn reset(&mut self, _: &mut Context) -> Result<()> {
        self.0 = 0;
        Ok(())
    }

    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        self.0 = action.discrete()? as usize;
        Ok(Transition::new(0.0, self.0 == 3))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_text(WORDS[self.0])?;
        out.write_discrete(self.0 as i64)
    }
}

#[test]
fn text_is_written_over_that_of_the_step_before() {
    let mut registry = Registry::default();
    registry.register("Words-v0", |_| Ok(Words(0)));
    let config = Config::new("Words-v0").num_envs(2).autoreset_mode(Autoreset::SameStep);
    let mut envs = registry.make_vec(&config).unwrap();
    let mut step = envs.reset(0).unwrap();
    for (actions, shown) in [([1, 2], [1, 2]), ([2, 2], [2, 2]), ([0, 1], [0, 1]), ([3, 1], [0, 1])] {
        envs.step_into(&actions, &mut step).unwrap();
        assert_eq!([0, 1].map(|env| step.observations.text("word", env).unwrap()), shown.map(|it| WORDS[it]));
    }
    assert_eq!(step.finals.unwrap().observations.text("word", 0).unwrap(), "end");
    assert_eq!(step.observations.text("index", 0).unwrap_err().kind(), ErrorKind::WrongType);
}
