//! How many tokens each tenant may have waiting for a network.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use dyad_domain::{Error, ErrorKind, Result, TenantId};

/// A tenant may hold no more than is still free. So one alone gets about half, two get a third each,
/// and so on. One with nothing waiting is always let in.
pub(crate) struct Room {
    capacity: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    by_tenant: HashMap<TenantId, usize>,
    total: usize,
}

pub(crate) struct Place<'a> {
    room: &'a Room,
    tenant: TenantId,
    tokens: usize,
    /// What the tenant had waiting before it.
    pub(crate) ahead: usize,
}

impl Room {
    pub(crate) fn new(capacity: u32) -> Self {
        Self { capacity: capacity as usize, held: Mutex::default() }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// No request counts for over an eighth, so that one of any size can enter.
    pub(crate) fn reserve(&self, tenant: TenantId, tokens: usize) -> Result<Place<'_>> {
        let (mut held, tokens) = (self.held(), tokens.min(self.capacity / 8));
        let ahead = held.by_tenant.get(&tenant).copied().unwrap_or_default();
        if ahead > 0 && ahead + tokens > self.capacity.saturating_sub(held.total) {
            let detail = "Too many requests are waiting. Try again shortly.";
            return Err(Error::new(ErrorKind::Overloaded, detail));
        }
        held.by_tenant.insert(tenant, ahead + tokens);
        held.total += tokens;
        Ok(Place { room: self, tenant, tokens, ahead })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut held = self.room.held();
        held.total -= self.tokens;
        match held.by_tenant.remove(&self.tenant) {
            Some(own) if own > self.tokens => held.by_tenant.insert(self.tenant, own - self.tokens),
            _ => None,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_who_take_all_they_can_leave_room_for_the_next() {
        let room = Room::new(800);
        let fill = |tokens| {
            let tenant = TenantId::generate();
            Vec::from_iter(std::iter::from_fn(|| room.reserve(tenant, tokens).ok()))
        };
        let taken = [5_000, 10, 10, 10].map(fill);
        assert_eq!(taken.each_ref().map(Vec::len), [4, 20, 10, 5]);
        assert_eq!(fill(5_000).len(), 1);
        drop(taken);
        assert!(room.held().by_tenant.is_empty() && room.held().total == 0);
    }
}
