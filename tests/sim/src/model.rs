//! What a simulation is made of. All times are in milliseconds.

pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;
/// Every fault begins here.
pub const WARM_UP_MS: u64 = MINUTE;
pub const ONE_WAY_MS: u64 = 10;

/// Clients, and the server that they call.
#[derive(Clone, Copy)]
pub struct Fleet {
    pub clients: usize,
    pub load: Load,
    pub attempt_timeout_ms: u64,
    /// Recovery is judged over windows of this length.
    pub window_ms: u64,
    /// How long after a fault it is watched for a recovery.
    pub watched_ms: u64,
}

#[derive(Clone, Copy)]
pub enum Load {
    /// Calls arrive at random, on random clients, at workers with a queue in front.
    Steady { calls_per_second: f64, workers: usize, queue: usize },
    /// Every client makes one call as the fault begins, and the server refuses all but so many every 100 ms.
    AllAtOnce { served_per_tenth: u32 },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// 503 at the door.
    Fast,
    /// Work takes five times as long.
    Slow,
    /// The workers pause.
    Hang,
    /// This share of attempts gets a 503.
    Blip(f64),
}

/// The period of a fault.
#[derive(Clone, Copy)]
pub struct Outage {
    pub fault: Fault,
    pub lasts_ms: u64,
}

impl Outage {
    pub fn ends(self) -> u64 {
        WARM_UP_MS + self.lasts_ms
    }

    pub fn covers(self, ms: u64) -> bool {
        (WARM_UP_MS..self.ends()).contains(&ms)
    }
}

/// What happens to a fleet, whatever its clients' policy.
#[derive(Clone, Copy)]
pub struct Story {
    pub fleet: Fleet,
    pub outage: Outage,
    /// How often the app calls again, at once, when a call fails.
    pub app_retries: u32,
}

impl Story {
    /// Calls that start later only keep up the load.
    pub fn ends(&self) -> u64 {
        self.outage.ends() + self.fleet.watched_ms
    }
}

/// A way to get through a story.
#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    pub client: ClientKind,
    /// When `max_attempts` 1 is published, counted from the start of the fault.
    pub switch_after_ms: Option<u64>,
    /// The real guard is in front of the server, with twice the workers as its capacity.
    pub guarded: bool,
}

#[derive(Clone, Copy)]
pub enum ClientKind {
    /// The real engine, with this JSON as the app's own policy.
    Teto(&'static str),
    Peer(crate::peer::Rules),
}
