//! The executable.

fn main() -> std::process::ExitCode {
    crewhand::main()
}
