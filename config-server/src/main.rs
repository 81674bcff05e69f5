fn main() -> std::process::ExitCode {
    teto_config::run(std::env::args_os())
}
