//! The HTML reports: one page each, with no script and nothing to fetch. The templates escape all text.

mod plot;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::compare::Evaluation;
use super::stats::{gains, mean};
use super::table::{Table, fixed, printable, signed};
use super::tune::{Setting, Sweep, Tuning};
use crate::config::profile_toml;

pub fn evaluation(evaluation: &Evaluation) -> String {
    let Evaluation { queries, metrics, runs, .. } = evaluation;
    let body = html! {
        (table(&evaluation.means()))
        @if let Some((comparison, legend)) = evaluation.comparison() { (table(&comparison)) p.note { (legend) } }
        @for note in evaluation.notes() { p.note { (note) } }
        @if let ([first, others @ ..], Some(metric)) = (&runs[..], metrics.first()) {
            h2 { @if others.is_empty() { "Quality by query" } @else { "Gain and loss by query" } }
            @if others.is_empty() { (plot::levels(&format!("{metric} of {}", printable(&first.name)), queries, &first.values[0])) }
            @for run in others {
                @let caption = format!("{metric} of {}, less that of {}", printable(&run.name), printable(&first.name));
                (plot::gains(&caption, queries, &gains(&run.values[0], &first.values[0])))
            }
        }
        details { summary { "Every query" } (table(&evaluation.by_query())) }
    };
    page("rankmeld eval", &body)
}

/// `name` is the profile's.
pub fn tuning(tuning: &Tuning, name: &str) -> String {
    let (metric, gains) = (tuning.goal.metric, gains(&tuning.held_out, &tuning.present));
    let mut by_query = Table::new(1, ["query", "present", "tuned, held out", "gain"]);
    for (at, query) in tuning.queries.iter().enumerate() {
        by_query.push(&[query], [fixed(tuning.present[at]), fixed(tuning.held_out[at]), signed(gains[at])]);
    }
    let (curves, choices): (Vec<_>, Vec<_>) =
        tuning.sweeps.iter().partition(|sweep| matches!(sweep.values.first(), Some((Setting::Weight(_), _))));
    let not_held_out = html! { "On all queries, not held out, with the other settings at the best found." };
    let body = html! {
        p { strong { (tuning.verdict()) } " " (tuning.gain()) }
        p.note { (tuning.method()) }
        @for note in &tuning.notes { p.note { (note) } }
        div.row { (table(&tuning.table())) pre { (profile_toml(name, tuning.profile())) } }
        h2 { "Gain and loss by query" }
        (plot::gains(&format!("Held-out {metric}, less that of the present settings"), &tuning.queries, &gains))
        @if !curves.is_empty() {
            h2 { "Quality against the weights" }
            p.note { (not_held_out) " The dashed line is the present settings." }
            div.row {
                @for sweep in curves {
                    (plot::curve(&format!("{metric} by {}", printable(&sweep.title)), &weights(sweep), mean(&tuning.present)))
                }
            }
        }
        @if !choices.is_empty() {
            h2 { "Quality by method" }
            p.note { (not_held_out) }
            div.row { @for sweep in choices { (table(&ranked_choices(sweep, &metric.to_string()))) } }
        }
        details { summary { "Every query" } (table(&by_query)) }
    };
    page("rankmeld tune", &body)
}

fn weights(sweep: &Sweep) -> Vec<(f64, f64)> {
    let point = |(setting, value): &(Setting, f64)| {
        if let Setting::Weight(weight) = setting { Some((*weight, *value)) } else { None }
    };
    sweep.values.iter().filter_map(point).collect()
}

fn ranked_choices(sweep: &Sweep, metric: &str) -> Table {
    let (mut values, mut table) = (sweep.values.clone(), Table::new(1, [&*sweep.title, metric]));
    values.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (setting, value) in values {
        if let Setting::Named(name) = setting {
            table.push(&[&name], [fixed(value)]);
        }
    }
    table
}

fn table(table: &Table) -> Markup {
    html! {
        table {
            @for (row, cells) in table.rows.iter().enumerate() {
                tr {
                    @for (column, cell) in cells.iter().enumerate() {
                        @let class = (column < table.labels).then_some("label");
                        @if row == 0 { th class=[class] { (cell) } } @else { td class=[class] { (cell) } }
                    }
                }
            }
        }
    }
}

fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}
