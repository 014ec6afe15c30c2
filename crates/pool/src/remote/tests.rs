use std::sync::{Arc, Mutex};

use envyard_core::{Space, error};

use super::*;

type Log = Arc<Mutex<Vec<String>>>;

/// A transport whose first answer takes some looks, or never comes. Later ones come at once.
struct Scripted {
    name: usize,
    looks_left: Option<u32>,
    dies: bool,
    spec: Spec,
    log: Log,
}

impl Scripted {
    fn note(&self, what: &str) {
        self.log.lock().unwrap().push(format!("{} {what}", self.name));
    }
}

impl Transport for Scripted {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn send(&mut self, call: Call) -> Result<()> {
        self.note(if matches!(call.method, Method::Start) { "start" } else { "call" });
        Ok(())
    }

    fn send_orders(&mut self, _: &Orders) -> Result<()> {
        self.note("orders");
        Ok(())
    }

    fn has_answered(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.dies) {
            return Err(error!(EnvFailure, "it died"));
        }
        self.looks_left = self.looks_left.map(|looks| looks.saturating_sub(1));
        Ok(self.looks_left == Some(0))
    }

    fn reply(&mut self) -> Result<Reply> {
        self.note("reply");
        Ok(Reply::default())
    }

    fn outcome(&mut self, _: &[Command], _: &mut Outcome) -> Result<()> {
        self.note("outcome");
        Ok(())
    }

    fn observe(&mut self, _: Option<&[bool]>, _: &mut RowsMut) -> Result<()> {
        Ok(())
    }

    fn running(&self) -> Option<usize> {
        Some(1)
    }

    fn token(&self) -> usize {
        self.name
    }

    fn wait_any(&mut self, _: &[usize]) -> Result<bool> {
        std::thread::sleep(Duration::from_millis(1));
        Ok(false)
    }

    fn kill(&mut self) {
        self.note("killed");
        self.looks_left = Some(0);
    }
}

fn remotes(looks: &[Option<u32>], dies: bool, limits: WaitLimits) -> (Vec<Remote>, Log) {
    let (log, spec) = (Log::default(), Spec::new(Space::discrete(2), Space::discrete(2)).unwrap());
    let remote = |(name, &looks_left)| {
        let scripted = Scripted { name, looks_left, dies, spec: spec.clone(), log: log.clone() };
        Remote::started(scripted, 2 * name..2 * name + 2, limits.clone())
    };
    (looks.iter().enumerate().map(remote).collect(), log)
}

fn advance(remotes: &mut [Remote], command: Command) -> Result<()> {
    let mut outcome = Outcome::new(remotes[0].transport.spec(), 2);
    serve_each(remotes, |_, remote, resumed| {
        remote.advance(&Orders::bare(&[command; 2]), &mut outcome, resumed)
    })
}

fn repair(remote: &mut Remote) {
    let mut call = Some(Call::new(0..2, Method::Repair(None)));
    finish(remote, |remote, _| remote.call(call.take())).unwrap();
}

#[test]
fn all_start_before_any_is_read_and_each_is_read_as_it_answers() {
    let (mut remotes, log) = remotes(&[Some(5), Some(1), Some(3)], false, WaitLimits::default());
    advance(&mut remotes, Command::Hold).and(advance(&mut remotes, Command::Step)).unwrap();
    assert_eq!(
        *log.lock().unwrap(),
        ["0 orders", "1 orders", "2 orders", "1 outcome", "2 outcome", "0 outcome"]
    );
}

#[test]
fn envs_that_overrun_or_die_are_given_up_and_started_anew_by_a_repair() {
    for (dies, kind) in [(false, ErrorKind::Timeout), (true, ErrorKind::EnvFailure)] {
        let limits = WaitLimits { timeout: Some(Duration::from_millis(20)), interrupt: None };
        let (mut remotes, log) = remotes(&[None], dies, limits);
        for _ in 0..2 {
            let error = advance(&mut remotes, Command::Step).unwrap_err();
            assert_eq!((error.kind(), error.env_index()), (kind, Some(1)));
        }
        repair(&mut remotes[0]);
        assert_eq!(*log.lock().unwrap(), ["0 orders", "0 killed", "0 start", "0 reply"]);
    }
}

#[test]
fn after_an_interrupt_the_next_call_waits_for_the_abandoned_answer_and_kills_nothing() {
    let is_pressed = Mutex::new(true);
    let interrupt = Arc::new(move |_| std::mem::take(&mut *is_pressed.lock().unwrap()));
    let (mut remotes, log) =
        remotes(&[Some(9)], false, WaitLimits { timeout: None, interrupt: Some(interrupt) });
    assert_eq!(advance(&mut remotes, Command::Step).unwrap_err().kind(), ErrorKind::Interrupted);
    repair(&mut remotes[0]);
    assert_eq!(*log.lock().unwrap(), ["0 orders", "0 call", "0 reply"]);
}
