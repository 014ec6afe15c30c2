//! Shards in this process.

use std::sync::Arc;

use envyard::{
    CallerContext, Columns, Config, Registry, Result, RowsMut, ShardHost, ShardLink, Shards, Spec, VecEnv,
};

struct Link {
    envs: VecEnv,
    host: ShardHost,
    observations: Columns,
    request: Vec<u8>,
    /// It is ready on every second look, so that its caller has to come back.
    looks: u32,
}

impl ShardLink for Link {
    fn description(&mut self) -> Result<Vec<u8>> {
        ShardHost::describe(&self.envs)
    }

    fn send(&mut self, request: &[u8]) -> Result<()> {
        self.request = request.to_vec();
        Ok(())
    }

    fn is_ready(&mut self) -> bool {
        self.looks += 1;
        self.looks.is_multiple_of(2)
    }

    fn wait_any(&mut self, _: &[usize]) -> Result<()> {
        Ok(())
    }

    fn receive(&mut self, reply: &mut Vec<u8>) -> Result<()> {
        let (answer, _) = self.host.answer(&mut self.envs, &self.request, self.observations.rows_mut())?;
        *reply = answer.bytes().to_vec();
        Ok(())
    }

    fn observations(&mut self, _: &Spec, _: usize) -> Result<RowsMut<'_>> {
        Ok(self.observations.rows_mut())
    }

    fn reconnect(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn start_closing(&mut self) {}

    fn close(&mut self) -> Result<()> {
        self.envs.close()
    }
}

/// Has the envs from `edge` on held by a second shard.
pub fn in_two_shards(
    registry: Registry,
    config: Config,
    caller: CallerContext,
    edge: usize,
) -> CallerContext {
    let start = move |limits| {
        let link = |envs: std::ops::Range<usize>| {
            let mut config = config.clone().num_envs(envs.len());
            config.batch_size = None;
            let caller = CallerContext { first_env: envs.start, is_shard: true, ..caller.clone() };
            let envs = registry.make_embedded(&config, &caller)?;
            let (host, observations) = (ShardHost::new(&envs), envs.blank_step().observations);
            Ok(Box::new(Link { envs, host, observations, request: Vec::new(), looks: 0 })
                as Box<dyn ShardLink>)
        };
        Shards::new([0..edge, edge..config.num_envs].into_iter().map(link).collect::<Result<_>>()?, limits)
    };
    CallerContext { shards: Some(Arc::new(start)), ..CallerContext::default() }
}
