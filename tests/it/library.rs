//! The short forms at the crate root.

use rankmeld::{FusionStrategy, MultiValueCombiner as Combiner};

fn chunks(scores: &[f32]) -> Vec<(u32, f32)> {
    (0..).zip(scores.iter().copied()).collect()
}

const ALL: [Combiner; 5] = [
    Combiner::Sum,
    Combiner::Max,
    Combiner::Avg,
    Combiner::LogSumExp { temperature: 1.5 },
    Combiner::WeightedTopK { k: 2, decay: 0.5 },
];

#[test]
fn combiners_follow_their_formulas() {
    let smooth = (1.5_f32.exp() + 3.0 * 4.5_f32.exp() + 2.0 * 3_f32.exp())
        / (1.5_f32.exp() + 4.5_f32.exp() + 3_f32.exp());
    for (combiner, expected) in ALL.into_iter().zip([6.0, 3.0, 2.0, smooth, 4.0]) {
        assert!((combiner.combine(&chunks(&[1.0, 3.0, 2.0])) - expected).abs() < 1e-6, "{combiner:?}");
    }
    assert_eq!(Combiner::default(), Combiner::LogSumExp { temperature: 1.5 });
    assert_eq!(Combiner::weighted_top_k(), Combiner::WeightedTopK { k: 5, decay: 0.7 });
}

#[test]
fn log_sum_exp_matches_plain_arithmetic_at_every_length() {
    let mut rng = fastrand::Rng::with_seed(1);
    for length in (1..70).chain([300, 5000, 200_000]) {
        for (temperature, size) in
            [(1.5, 1.0), (50.0, 1.0), (0.0, 30.0), (1.5, 9000.0), (-2.0, 100.0), (1e-38, 3e38), (3e38, 1e-3)]
        {
            let scores: Vec<f32> = (0..length).map(|_| size * (rng.f32() * 2.0 - 1.0)).collect();
            let exponents = || scores.iter().map(|&score| f64::from(temperature) * f64::from(score));
            let most = exponents().fold(f64::MIN, f64::max);
            let weights = || exponents().map(|exponent| (exponent - most).exp());
            let expected =
                weights().zip(&scores).map(|(w, &s)| w * f64::from(s)).sum::<f64>() / weights().sum::<f64>();
            let got = Combiner::log_sum_exp_with_temperature(temperature).combine(&chunks(&scores));
            assert!(
                (f64::from(got) - expected).abs() < 1e-6 * f64::from(size),
                "{length} at {temperature}: {got} {expected}"
            );
        }
    }
}

#[test]
fn combine_has_an_answer_for_every_input() {
    for combiner in ALL {
        assert_eq!(combiner.combine(&[]), 0.0);
        for length in [1, 3, 8, 40] {
            for at in 0..length {
                let mut scores = vec![1.0; length];
                scores[at] = f32::NAN;
                assert!(combiner.combine(&chunks(&scores)).is_nan(), "{combiner:?} {scores:?}");
            }
        }
    }
    assert_eq!(Combiner::weighted_top_k_with_params(0, 0.5).combine(&chunks(&[1.0])), 0.0);
    assert_eq!(Combiner::log_sum_exp_with_temperature(0.0).combine(&chunks(&[1.0, 2.0])), 1.5);
    assert!(Combiner::log_sum_exp_with_temperature(f32::NAN).combine(&chunks(&[1.0, 2.0])).is_nan());
    assert_eq!(Combiner::Avg.combine(&chunks(&[f32::MAX, f32::MAX])), f32::MAX);
}

#[test]
fn strategies_follow_their_formulas() {
    let lists = || vec![vec![(1, 1.0), (2, 0.5)], vec![(2, 1.0), (3, 0.25)]];
    assert_eq!(FusionStrategy::Average.fuse(lists()).unwrap(), [(1, 1.0), (2, 0.75), (3, 0.25)]);
    assert_eq!(FusionStrategy::Maximum.fuse(lists()).unwrap(), [(1, 1.0), (2, 1.0), (3, 0.25)]);
    let weighted = FusionStrategy::weighted(0.5, 0.25, 0.25).unwrap();
    assert_eq!(weighted.fuse(lists()).unwrap(), [(1, 0.875), (2, 0.875), (3, 0.3125)]);
    assert_eq!(FusionStrategy::default(), FusionStrategy::RRF { k: 60 });
    assert_eq!(FusionStrategy::default().fuse(vec![]).unwrap(), []);
}

#[test]
fn rank_is_position_and_a_repeated_id_counts_once_at_its_best() {
    let list = vec![(9, 0.1), (9, 0.7), (4, 0.5)];
    assert_eq!(FusionStrategy::RRF { k: 0 }.fuse(vec![list.clone()]).unwrap(), [(9, 1.0), (4, 0.5)]);
    assert_eq!(FusionStrategy::Average.fuse(vec![list]).unwrap(), [(9, 0.7), (4, 0.5)]);
}

#[test]
fn scores_that_are_equal_as_f32_are_ordered_by_id() {
    let fused = FusionStrategy::RRF { k: u32::MAX }.fuse(vec![vec![(3, 0.0), (2, 0.0), (1, 0.0)]]).unwrap();
    assert_eq!(fused.iter().map(|hit| hit.0).collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn bad_weights_and_scores_are_errors() {
    for (avg_weight, max_weight, hit_weight) in
        [(0.0, 0.0, 0.0), (0.9, 0.3, -0.2), (0.5, 0.3, 0.1), (f32::NAN, 0.5, 0.5)]
    {
        assert!(FusionStrategy::weighted(avg_weight, max_weight, hit_weight).is_err());
        assert!(FusionStrategy::Weighted { avg_weight, max_weight, hit_weight }.fuse(vec![]).is_err());
    }
    for strategy in [FusionStrategy::default(), FusionStrategy::Maximum] {
        let error = strategy.fuse(vec![vec![], vec![(1, 1.0), (2, f32::INFINITY)]]).unwrap_err();
        assert_eq!(error.to_string(), "score 1 of list 1 must be a finite number, got inf");
    }
}
