fn main() -> std::process::ExitCode {
    conformal_ite::cli::main()
}
