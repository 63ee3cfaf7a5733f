//! The offline side: run and judgment files, the pipeline over them, metrics, significance, tuning and reports.

pub mod answers;
pub mod compare;
pub mod files;
mod json;
pub mod metric;
pub mod queries;
pub mod report;
mod stats;
pub mod table;
pub mod tune;
