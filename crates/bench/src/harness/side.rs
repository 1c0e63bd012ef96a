//! Contenders, and how they are timed.

use anyhow::{Context, Result};
use std::hint::black_box;
use std::time::{Duration, Instant};

/// A route that takes this many times as long as another of its side is not timed further.
const HOPELESS: u32 = 3;

/// gramlin or a peer, with one or more routes to the same result. The fastest one counts.
///
/// A route is added together with its check, so nothing is timed unchecked.
pub struct Side<'a> {
    name: &'static str,
    routes: Vec<Route<'a>>,
}

struct Route<'a> {
    name: String,
    run: Box<dyn FnMut() -> Result<Duration> + 'a>,
    /// The least time of its checked run and its warm-ups.
    trial: Duration,
    times: Vec<Duration>,
}

/// The median time of a side's fastest route.
#[derive(Clone)]
pub struct Timing {
    pub name: &'static str,
    pub route: String,
    pub seconds: f64,
}

impl Timing {
    /// The fastest of `peers`, whose name goes into its route.
    pub fn fastest_of(peers: &[Self]) -> Option<Self> {
        let best = peers.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
        let route = format!("{}, {}", best.name, best.route);
        Some(Self { name: "fastest peer", route, seconds: best.seconds })
    }
}

/// Timing goes on until both the rounds and the duration are reached.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub warm_ups: usize,
    pub rounds: usize,
    pub duration: Duration,
}

impl Schedule {
    pub fn brief(self) -> Self {
        Self { warm_ups: 0, rounds: self.rounds.min(3), ..self }
    }
}

/// Makes `work` report its own wall time.
pub fn timed<T, E: Into<anyhow::Error>>(
    mut work: impl FnMut() -> Result<T, E>,
) -> impl FnMut() -> Result<(T, Duration)> {
    move || {
        let start = Instant::now();
        let result = black_box(work().map_err(Into::into)?);
        Ok((result, start.elapsed()))
    }
}

impl<'a> Side<'a> {
    pub fn new(name: &'static str) -> Self {
        Self { name, routes: Vec::new() }
    }

    /// Runs `work` once, and adds it if `check` accepts its result.
    pub fn route<T>(
        mut self,
        name: impl ToString,
        mut work: impl FnMut() -> Result<(T, Duration)> + 'a,
        check: impl FnOnce(T) -> Result<()>,
    ) -> Result<Self> {
        let name = name.to_string();
        let checked = work().and_then(|(result, time)| check(result).map(|()| time));
        let trial = checked.context(format!("{}, {name}", self.name))?;
        let run = Box::new(move || Ok(work()?.1));
        self.routes.push(Route { name, run, trial, times: Vec::new() });
        Ok(self)
    }

    /// Then drops the hopeless routes: cuBLAS's syrk can take fifty times as long as its gemm.
    fn warm_up(&mut self, runs: usize) -> Result<()> {
        for _ in 0..runs {
            for route in &mut self.routes {
                route.trial = route.trial.min((route.run)()?);
            }
        }
        let best = self.routes.iter().map(|route| route.trial).min().unwrap_or_default();
        self.routes.retain(|route| route.trial <= HOPELESS * best);
        Ok(())
    }
}

/// The routes take turns, so that a change in the machine's load or clock reaches them all.
pub(super) fn race(mut sides: Vec<Side>, schedule: Schedule) -> Result<Vec<Timing>> {
    let start = Instant::now();
    sides.iter_mut().try_for_each(|side| side.warm_up(schedule.warm_ups))?;
    let mut round = 0;
    while round < schedule.rounds || start.elapsed() < schedule.duration {
        for route in sides.iter_mut().flat_map(|side| &mut side.routes) {
            route.times.push((route.run)()?);
        }
        round += 1;
    }
    let fastest = |Side { name, routes }| {
        let medians = routes.into_iter().map(|mut route| {
            route.times.sort();
            (route.times[route.times.len() / 2], route.name)
        });
        let (median, route) = medians.min().context("a side has no route")?;
        Ok(Timing { name, route, seconds: median.as_secs_f64() })
    };
    sides.into_iter().map(fastest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::bail;
    use std::cell::RefCell;

    #[test]
    fn routes_with_a_chance_take_turns_and_the_lowest_median_counts() {
        let order = &RefCell::new(String::new());
        // The first run is the check and the second the warm-up.
        let scripted = |name: char, seconds: [u64; 5]| {
            let mut seconds = seconds.into_iter();
            move || {
                order.borrow_mut().push(name);
                Ok(((), Duration::from_secs(seconds.next().unwrap())))
            }
        };
        let side = Side::new("peer").route("a", scripted('a', [2, 2, 1, 6, 6]), Ok).unwrap();
        let side = side.route("b", scripted('b', [99, 6, 50, 4, 5]), Ok).unwrap();
        let side = side.route("c", scripted('c', [7; 5]), Ok).unwrap();
        let schedule = Schedule { warm_ups: 1, rounds: 3, duration: Duration::ZERO };
        let timings = race(vec![side], schedule).unwrap();
        assert_eq!((timings[0].route.as_str(), timings[0].seconds), ("b", 5.0));
        assert_eq!(*order.borrow(), "abc".repeat(2) + &"ab".repeat(3));
    }

    #[test]
    fn the_fastest_peer_is_named() {
        let peer = |name, seconds| Timing { name, route: "syrk".to_owned(), seconds };
        let best = Timing::fastest_of(&[peer("a", 3.0), peer("b", 2.0), peer("c", 4.0)]).unwrap();
        assert_eq!((best.route.as_str(), best.seconds), ("b, syrk", 2.0));
    }

    #[test]
    fn a_wrong_result_is_an_error_that_names_its_route() {
        let side = Side::new("peer").route("a", timed(|| anyhow::Ok(1)), |_| bail!("wrong"));
        assert_eq!(format!("{:#}", side.err().unwrap()), "peer, a: wrong");
    }
}
