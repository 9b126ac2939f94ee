//! The jobs other than training, and the front ends: the command line, the language server and the Python binding.

#[cfg(feature = "neural")]
pub mod apply;
pub mod audit;
mod chosen_example;
#[cfg(feature = "cli")]
pub mod cli;
pub mod compile;
#[cfg(feature = "neural")]
pub mod entail;
pub mod init;
#[cfg(feature = "cli")]
pub mod lsp;
pub mod mine;
pub mod output;
#[cfg(feature = "python")]
mod python;
pub mod report;
pub mod stages;
