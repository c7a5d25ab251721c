//! Runs calls in shuffled rounds, so that a change in the machine's speed hits them all alike.

use std::time::Duration;

use crate::call::Call;

/// Rounds that fill caches and are not counted.
const WARM_UP: u16 = 2;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Clock {
    /// From the start of the process to its end
    Wall,
    /// User and system time, which is steadier on a busy machine
    Cpu,
}

impl Clock {
    pub fn description(self) -> &'static str {
        match self {
            Self::Wall => "wall-clock time",
            Self::Cpu => "CPU time",
        }
    }
}

/// The median time of each call.
pub fn medians(calls: &mut [&mut Call], rounds: u16, clock: Clock) -> Vec<Duration> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut order: Vec<usize> = (0..calls.len()).collect();
    let mut samples = vec![Vec::new(); calls.len()];
    for _ in 0..WARM_UP {
        calls.iter_mut().for_each(|call| _ = call.run());
    }
    for _ in 0..rounds {
        random.shuffle(&mut order);
        for &index in &order {
            let run = calls[index].run();
            samples[index].push(match clock {
                Clock::Wall => run.wall,
                Clock::Cpu => run.cpu,
            });
        }
    }
    samples.into_iter().map(median).collect()
}

pub fn median<T: Ord + Copy>(mut samples: Vec<T>) -> T {
    samples.sort_unstable();
    samples[samples.len() / 2]
}
