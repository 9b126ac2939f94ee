//! All integration tests, as one binary so that the crate is linked once.

mod authoring;
mod compiler;
mod diagnostics;
mod elimination;
mod entailment;
#[cfg(feature = "kernels")]
mod gpu;
mod lanes;
mod layering;
mod mining;
mod oracle;
mod readers;
mod records;
mod semantics;
mod shared_formulas;
mod support;
mod tables;
mod topics;

#[cfg(all(feature = "cli", feature = "neural"))]
mod appearance;
#[cfg(all(feature = "cli", feature = "neural"))]
mod apply;
#[cfg(all(feature = "cli", feature = "neural"))]
mod calibration;
#[cfg(all(feature = "cli", feature = "neural"))]
mod commands;
#[cfg(all(feature = "cli", feature = "neural"))]
mod faults;
#[cfg(all(feature = "cli", feature = "neural"))]
mod files;
#[cfg(feature = "neural")]
mod library;
#[cfg(feature = "neural")]
mod losses;
#[cfg(all(feature = "cli", feature = "neural"))]
mod object_facts;
#[cfg(all(feature = "cli", feature = "neural"))]
mod objects;
#[cfg(feature = "neural")]
mod predicted_class;
#[cfg(feature = "neural")]
mod real_data;
#[cfg(all(feature = "cli", feature = "neural"))]
mod resuming;
#[cfg(all(feature = "cli", feature = "neural"))]
mod stages;
#[cfg(feature = "neural")]
mod wide;
