//! Coordinate ascent, and the cross-validation that measures it.

use std::collections::HashMap;

use rayon::prelude::*;

use super::Goal;
use super::case::Case;
use super::space::{Axis, Point, Space};
use crate::eval::stats::{TIE, mean};

/// A step must gain this many standard errors. Smaller gains are mostly noise, and complicate the profile.
const STEP_MARGIN: f64 = 0.5;
/// A method must be this many standard errors ahead of a plainer one to be chosen over it.
const PLAINNESS_MARGIN: f64 = 2.0;
const MOST_PASSES: usize = 3;

pub(super) struct Search<'s> {
    space: &'s Space,
    goal: &'s Goal,
    /// By judged query. One that the lists lack scores 0.
    cases: &'s [Option<Case<'s>>],
    /// Each point tried, with its score on every query, or `None` if some query refuses it. The folds share
    /// these, but each reads only its own training queries.
    trials: HashMap<Point, Option<Vec<f64>>>,
    /// Takes the share of the work that is done, and the number of trials.
    progress: &'s dyn Fn(f64, usize),
    done: f64,
}

impl<'s> Search<'s> {
    pub fn new(
        space: &'s Space,
        goal: &'s Goal,
        cases: &'s [Option<Case<'s>>],
        progress: &'s dyn Fn(f64, usize),
    ) -> Self {
        Self { space, goal, cases, trials: HashMap::new(), progress, done: 0.0 }
    }

    pub fn trial_count(&self) -> usize {
        self.trials.values().flatten().count()
    }

    /// Scores those of `points` that are new. Each query takes them all in turn, while it is in the cache.
    pub fn try_all<'p>(&mut self, points: impl IntoIterator<Item = &'p Point>) {
        let new: Vec<&Point> = points.into_iter().filter(|point| !self.trials.contains_key(point)).collect();
        if new.is_empty() {
            return;
        }
        let (space, goal) = (self.space, self.goal);
        let score = |case: &Option<Case<'_>>, point| {
            case.as_ref().map_or(Some(0.0), |case| case.score(&space.apply(point, case.query.params), goal))
        };
        let by_case: Vec<Vec<_>> =
            self.cases.par_iter().map(|case| new.iter().map(|point| score(case, point)).collect()).collect();
        for (at, point) in new.into_iter().enumerate() {
            self.trials.insert(point.clone(), by_case.iter().map(|scores| scores[at]).collect());
        }
        (self.progress)(self.done, self.trials.len());
    }

    /// The scores of a point that has been tried.
    pub fn scores(&self, point: &Point) -> Option<&[f64]> {
        self.trials.get(point)?.as_deref()
    }

    /// Whether `new` is ahead of `old` on the `training` queries by more than `margin` standard errors.
    fn beats(&self, new: &Point, old: &Point, margin: f64, training: &[usize]) -> bool {
        let (Some(new), Some(old)) = (self.scores(new), self.scores(old)) else { return false };
        let gains: Vec<f64> = training.iter().map(|&at| new[at] - old[at]).collect();
        let (gain, count) = (mean(&gains), gains.len() as f64);
        let variance = gains.iter().map(|each| (each - gain).powi(2)).sum::<f64>() / count;
        gain > margin * (variance / count).sqrt() + TIE
    }

    /// A clearly better point along `axis`, if there is one.
    fn step(&mut self, from: &Point, axis: Axis, training: &[usize]) -> Option<Point> {
        let mut points: Vec<Point> =
            self.space.along(axis, from).into_iter().map(|(_, point)| point).collect();
        self.try_all(&points);
        points.retain(|point| self.scores(point).is_some());
        let best = points
            .iter()
            .reduce(|best, next| if self.beats(next, best, 0.0, training) { next } else { best })?;
        let choice = match axis {
            Axis::Weight(_) | Axis::Signal(_) => best,
            // The methods come plainest first.
            _ => points.iter().find(|point| !self.beats(best, point, PLAINNESS_MARGIN, training))?,
        };
        self.beats(choice, from, STEP_MARGIN, training).then(|| choice.clone())
    }

    fn climb(&mut self, mut point: Point, training: &[usize]) -> Point {
        for _ in 0..MOST_PASSES {
            let before = point.clone();
            for &axis in &self.space.axes {
                point = self.step(&point, axis, training).unwrap_or(point);
            }
            if point == before {
                break;
            }
        }
        point
    }

    /// The settings that the `training` queries favour. Every query accepts them, if it accepts the present ones.
    pub fn fit(&mut self, training: &[usize]) -> Point {
        let space = self.space;
        self.try_all(&space.starts);
        space.starts.iter().fold(Point::default(), |best, start| {
            let end = self.climb(start.clone(), training);
            if self.beats(&end, &best, STEP_MARGIN, training) { end } else { best }
        })
    }

    /// Each query's score under settings fitted without it, averaged over `rounds` of shuffled folds.
    pub fn held_out(&mut self, rounds: usize) -> Vec<f64> {
        let (folds, mut rng) = (self.goal.folds, fastrand::Rng::with_seed(self.goal.seed));
        let mut order: Vec<usize> = (0..self.cases.len()).collect();
        let mut totals = vec![0.0; order.len()];
        for round in 0..rounds {
            rng.shuffle(&mut order);
            for fold in 0..folds {
                self.done = (round * folds + fold) as f64 / (rounds * folds) as f64;
                let testing = fold * order.len() / folds..(fold + 1) * order.len() / folds;
                let point = self.fit(&[&order[..testing.start], &order[testing.end..]].concat());
                let scores = self.scores(&point).expect("a fit is accepted by every query");
                order[testing].iter().for_each(|&at| totals[at] += scores[at]);
            }
        }
        self.done = 1.0;
        totals.into_iter().map(|total| total / rounds as f64).collect()
    }
}
