//! The `lensrc` command.

/// Training allocates and frees large tensors at every step, which the system allocator does slowly.
#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lensr::tools::cli::run(std::env::args_os()).into()
}
