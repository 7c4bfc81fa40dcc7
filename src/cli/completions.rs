//! `crewhand completions`.

use super::{Arguments, Exit, output};
use clap::CommandFactory;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo 'source <(crewhand completions bash)' >> ~/.bashrc
  echo 'source <(crewhand completions zsh)' >> ~/.zshrc    # after compinit
  crewhand completions fish > ~/.config/fish/completions/crewhand.fish")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Exit {
        // The generator panics if its reader goes away, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "crewhand", &mut script);
        output::bytes(&script);
        Ok(0)
    }
}
