//! The gate's promises, on simulated traffic whose truth is known. `--nocapture` shows the figures.

#![expect(clippy::print_stdout, reason = "the figures are quoted in docs/benchmarks.md")]

use dyad_domain::report::Verdict;
use dyad_domain::{CanaryOutcome, CanaryStatus, JobSettings};
use dyad_learn::canary::Trial;
use dyad_learn::gate::{Evidence, Pair, is_fair_sample};
use dyad_learn::off_policy::{Choice, Explored, estimate};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const RUNS: u64 = 200;
const DECISIONS: usize = 2_000;

/// The shares of states that both policies get right, only the incumbent, and only the candidate.
type World = [f64; 3];
const NO_BETTER: [(&str, World); 4] = [
    ("the same policy", [0.7, 0.0, 0.0]),
    ("different and as good", [0.55, 0.15, 0.15]),
    ("trained on shuffled labels", [0.17, 0.53, 0.08]),
    ("trained on inverted rewards", [0.0, 0.7, 0.1]),
];
const TEN_POINTS_BETTER: World = [0.65, 0.05, 0.15];

/// The incumbent's and the candidate's action for one state. Action 0 is right.
fn actions([both, incumbent, candidate]: World, rng: &mut StdRng) -> [usize; 2] {
    match rng.random::<f64>() {
        draw if draw < both => [0, 0],
        draw if draw < both + incumbent => [0, 1],
        draw if draw < both + incumbent + candidate => [1, 0],
        _ => [1, if incumbent > 0.0 { rng.random_range(1..3) } else { 1 }],
    }
}

fn share_of_runs(run: impl Fn(&mut StdRng) -> bool) -> f64 {
    (0..RUNS).filter(|&seed| run(&mut StdRng::seed_from_u64(seed))).count() as f64 / RUNS as f64
}

fn explored(world: World, choices: usize, exploration: f64, rng: &mut StdRng) -> Explored {
    let policies = actions(world, rng);
    let taken =
        if rng.random_bool(exploration) { rng.random_range(0..choices) } else { policies[0] };
    let greedy = f64::from(taken == policies[0]) * (1.0 - exploration);
    let [before, after] = policies.map(|action| Choice {
        as_logged: f64::from(action == taken),
        predicted_reward: if action == 0 { 0.7 } else { 0.4 },
    });
    let propensity = greedy + exploration / choices as f64;
    Explored { reward: f64::from(taken == 0), propensity, before, after }
}

/// Looks at the canary after every 20 decisions. `reported` says which rewards arrive.
fn canary_promotes(
    world: World,
    decisions: usize,
    reported: fn(f64) -> bool,
    rng: &mut StdRng,
) -> bool {
    let (mut outcomes, share) = (Vec::new(), JobSettings::default().canary_share);
    for decision in 1..=decisions {
        let (policies, by_canary) = (actions(world, rng), rng.random_bool(share));
        let reward = f64::from(policies[usize::from(by_canary)] == 0);
        let outcome = CanaryOutcome { by_canary, differs: policies[0] != policies[1], reward };
        outcomes.extend(reported(reward).then_some(outcome));
        if decision % 20 == 0 {
            match (Trial { outcomes: &outcomes, share, days: 0, successor: None }).judge().0 {
                CanaryStatus::Running => {}
                status => return status == CanaryStatus::Promoted,
            }
        }
    }
    false
}

/// The candidate is granted its skill, so only the comparison can stop it.
fn verdict(evidence: Evidence) -> Verdict {
    Evidence { skill: vec![1.0; 10], canary_possible: true, ..evidence }.judge().0.verdict
}

/// Each way to a promotion, within the same number of decisions.
fn promotions(world: World) -> [f64; 3] {
    let labels = share_of_runs(|rng| {
        let pair = |_| {
            let [before, after] = actions(world, rng).map(|action| f64::from(action == 0));
            Pair::Known { before, after }
        };
        let pairs = (0..DECISIONS).map(pair).collect();
        verdict(Evidence { pairs, ..Evidence::default() }) == Verdict::Better
    });
    let exploring = share_of_runs(|rng| {
        let explored = (0..DECISIONS / 4).map(|_| explored(world, 4, 0.2, rng)).collect();
        match verdict(Evidence { explored, ..Evidence::default() }) {
            Verdict::NeedsCanary => canary_promotes(world, DECISIONS * 3 / 4, |_| true, rng),
            verdict => verdict == Verdict::Better,
        }
    });
    [labels, exploring, share_of_runs(|rng| canary_promotes(world, DECISIONS, |_| true, rng))]
}

#[test]
fn a_candidate_that_is_no_better_is_rarely_promoted() {
    for (name, world) in NO_BETTER {
        let shares = promotions(world);
        println!("{name}: promoted by labels, exploration, canary: {shares:?}");
        assert!(shares.iter().all(|share| *share <= 0.05), "{name}: {shares:?}");
    }
}

#[test]
fn a_candidate_that_is_ten_points_better_is_usually_promoted() {
    let shares = promotions(TEN_POINTS_BETTER);
    println!("10 points better: promoted by labels, exploration, canary: {shares:?}");
    assert!(shares.iter().all(|share| *share >= 0.8), "{shares:?}");
}

#[test]
fn a_canary_works_when_only_mistakes_are_reported() {
    let promoted =
        |world| share_of_runs(|rng| canary_promotes(world, 4_000, |reward| reward == 0.0, rng));
    let shares = [NO_BETTER[1].1, TEN_POINTS_BETTER].map(promoted);
    println!("only complaints: as good, better: {shares:?}");
    assert!(shares[0] <= 0.05 && shares[1] >= 0.8, "{shares:?}");
}

#[test]
fn intervals_cover_the_true_reward() {
    for (choices, exploration, rows) in [(4, 0.3, 1_000), (77, 0.1, 1_000), (3, 0.5, 30)] {
        let (mut covered, mut widths) = ([0; 3], [0.0; 3]);
        for seed in 0..RUNS {
            let rng = &mut StdRng::seed_from_u64(seed);
            let log = (0..rows).map(|_| explored(TEN_POINTS_BETTER, choices, exploration, rng));
            let after = estimate(&Vec::from_iter(log)).unwrap().after;
            for (index, estimate) in
                [after.ips, after.snips, after.doubly_robust].iter().enumerate()
            {
                let [low, high] = estimate.interval;
                covered[index] += u64::from((low..=high).contains(&0.8));
                widths[index] += (high - low) / RUNS as f64;
            }
        }
        println!(
            "{choices} actions, {rows} rows: of {RUNS} covered {covered:?}, widths {widths:.2?}"
        );
        assert!(covered.iter().all(|count| 100 * count >= 93 * RUNS), "{covered:?}");
        assert!(choices != 4 || widths.iter().all(|width| *width < 0.3), "{widths:?}");
    }
}

#[test]
fn corrections_of_mistakes_alone_are_no_fair_sample() {
    let answers = |right: usize| Vec::from_iter((0..100).map(|n| [0.8, f64::from(n < right)]));
    assert!(is_fair_sample(100, 5_000, 0.8, &answers(78)));
    assert!(is_fair_sample(100, 100, 0.8, &answers(30)));
    assert!(!is_fair_sample(100, 500, 0.8, &answers(30)));
    assert!(!is_fair_sample(100, 100, 0.8, &answers(0)));
    assert!(!is_fair_sample(100, 5_000, 0.95, &answers(78)));
}
