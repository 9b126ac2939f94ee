//! The `lensrc` command.

/// Training allocates and frees large tensors at every step, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lensr::cli::run(std::env::args_os()).into()
}
