//! The report's plots, in SVG.

use maud::{Markup, html};

use crate::eval::table::{fixed, printable, signed};

const LEFT: f64 = 52.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 180.0;

/// A plot's area, with round ticks on its vertical axis.
struct Frame {
    width: f64,
    step: f64,
    /// The lowest and the highest tick, in steps.
    ticks: [i32; 2],
}

impl Frame {
    fn new(width: f64, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) =
            values.fold((1.0_f64, -1.0_f64), |(low, high), value| (low.min(value), high.max(value)));
        let steps = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2];
        let step = steps.into_iter().find(|step| high - low <= 5.0 * step).unwrap_or(0.5);
        let lowest = (low / step).floor() as i32;
        Self { width, step, ticks: [lowest, ((high / step).ceil() as i32).max(lowest + 1)] }
    }

    /// `share` runs from 0 at the left to 1 at the right.
    fn x(&self, share: f64) -> f64 {
        rounded(LEFT + share * self.width)
    }

    fn y(&self, value: f64) -> f64 {
        let [low, high] = self.ticks.map(f64::from);
        rounded(TOP + HEIGHT * (high - value / self.step) / (high - low))
    }

    fn label(&self, share: f64, anchor: &str, text: &str) -> Markup {
        html! { text x=(self.x(share)) y=(TOP + HEIGHT + 18.0) text-anchor=(anchor) { (text) } }
    }

    fn draw(&self, caption: &str, marks: &Markup) -> Markup {
        let (width, height) = (LEFT + self.width + 14.0, TOP + HEIGHT + 26.0);
        let decimals = if self.step < 0.01 { 3 } else { 2 };
        html! {
            figure {
                figcaption { (caption) }
                svg width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } role="img" aria-label=(caption) {
                    @for tick in self.ticks[0]..=self.ticks[1] {
                        @let value = f64::from(tick) * self.step;
                        line.grid x1=(LEFT) x2=(self.x(1.0)) y1=(self.y(value)) y2=(self.y(value)) {}
                        text x=(LEFT - 8.0) y=(self.y(value) + 4.0) text-anchor="end" { (format!("{value:.decimals$}")) }
                    }
                    (marks)
                }
            }
        }
    }
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

/// A bar for each query, from the greatest gain to the greatest loss.
pub(super) fn gains(caption: &str, queries: &[String], gains: &[f64]) -> Markup {
    bars(caption, queries, gains, ["queries that gain most", "queries that lose most"])
}

/// A bar for each query, from the best score to the worst.
pub(super) fn levels(caption: &str, queries: &[String], scores: &[f64]) -> Markup {
    bars(caption, queries, scores, ["best queries", "worst queries"])
}

fn bars(caption: &str, queries: &[String], gains: &[f64], [left, right]: [&str; 2]) -> Markup {
    let mut bars: Vec<(&String, f64)> = queries.iter().zip(gains.iter().copied()).collect();
    bars.sort_by(|a, b| b.1.total_cmp(&a.1));
    let frame = Frame::new(820.0, gains.iter().copied().chain([0.0]));
    let count = bars.len() as f64;
    let width = frame.width / count * if count <= 200.0 { 0.8 } else { 1.0 };
    let marks = html! {
        @for (at, &(query, gain)) in bars.iter().enumerate().filter(|(_, bar)| bar.1 != 0.0) {
            rect class=(if gain > 0.0 { "gain" } else { "loss" }) x=(frame.x(at as f64 / count)) width=(format!("{width:.3}"))
                y=(frame.y(gain.max(0.0))) height=(rounded((frame.y(gain) - frame.y(0.0)).abs())) {
                title { (printable(query)) ": " (signed(gain)) }
            }
        }
        (frame.label(0.0, "start", left))
        (frame.label(1.0, "end", right))
    };
    frame.draw(caption, &marks)
}

/// Quality against a weight, over a dashed line at the `present` quality.
pub(super) fn curve(caption: &str, points: &[(f64, f64)], present: f64) -> Markup {
    let frame = Frame::new(360.0, points.iter().map(|point| point.1).chain([present]));
    let line: Vec<_> =
        points.iter().map(|&(weight, value)| format!("{},{}", frame.x(weight), frame.y(value))).collect();
    let marks = html! {
        line.present x1=(LEFT) x2=(frame.x(1.0)) y1=(frame.y(present)) y2=(frame.y(present)) {}
        polyline.curve points=(line.join(" ")) {}
        @for &(weight, value) in points {
            circle.gain cx=(frame.x(weight)) cy=(frame.y(value)) r="3" { title { (weight) ": " (fixed(value)) } }
        }
        @for weight in [0.0, 0.2, 0.4, 0.6, 0.8, 1.0] { (frame.label(weight, "middle", &weight.to_string())) }
    };
    frame.draw(caption, &marks)
}
