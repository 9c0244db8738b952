//! Where gateways add up what each has let through.

use std::time::Duration;

use super::Cache;

/// A key lives for as long as it takes to earn back what was spent, so its time to live is the debt.
const SPEND: &str = "
    local debts = {}
    for index, key in ipairs(KEYS) do
        debts[index] = math.max(redis.call('PTTL', key), 0) + ARGV[index]
        redis.call('SET', key, '', 'PX', debts[index])
    end
    return debts";

impl Cache {
    /// Adds to each named debt at least a millisecond, and answers what they have come to.
    pub async fn spend(&self, costs: &[(String, Duration)]) -> anyhow::Result<Vec<Duration>> {
        let mut command = redis::cmd("EVAL");
        command.arg(SPEND).arg(costs.len());
        command.arg(Vec::from_iter(costs.iter().map(|(name, _)| format!("dyad:rate:{name}"))));
        command.arg(Vec::from_iter(costs.iter().map(|(_, cost)| cost.as_millis().max(1) as u64)));
        let debts: Vec<u64> = command.query_async(&mut self.connection.clone()).await?;
        Ok(debts.into_iter().map(Duration::from_millis).collect())
    }
}
