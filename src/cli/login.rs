//! `crewhand login` and `crewhand logout`.

use super::{Exit, output};
use crate::model::SignIn;
use crate::runtime::Host;

#[derive(clap::Args)]
#[command(after_help = "It prints an address to open in your browser, and waits for five minutes.

Example:
  crewhand login")]
pub struct Login {
    /// Sign in to another account or workspace than last time
    #[arg(long)]
    new_account: bool,
    /// The local port that the browser is sent back to [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// A stand-in for OpenAI's sign-in service and API, for testing
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
}

impl Login {
    pub async fn run(self, host: &Host) -> Exit {
        host.refuse_under_a_run("`crewhand login`")?;
        let options = SignIn {
            issuer: self.issuer.as_deref(),
            port: self.port.unwrap_or(0),
            register_anew: self.new_account,
        };
        // A browser that crewhand started would end with it, so the person opens their own.
        let show = |address: &str| {
            output::progress(&format!("Open this address to sign in with ChatGPT:\n\n  {address}\n"))
        };
        match host.login().sign_in(options, show).await {
            Ok(told) => output::answer(&told),
            Err(problem) => {
                output::progress(&format!("error: {problem}"));
                return Ok(1);
            }
        }
        Ok(0)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  crewhand logout")]
pub struct Logout {}

impl Logout {
    pub async fn run(self, host: &Host) -> Exit {
        host.refuse_under_a_run("`crewhand logout`")?;
        output::answer(&host.login().sign_out().await?);
        Ok(0)
    }
}
