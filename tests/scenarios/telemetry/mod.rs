//! What an operator sees and deploys: audit lines, metrics, traces and the chart.

mod audit;
mod chart;
mod monitoring;
pub mod traces;
