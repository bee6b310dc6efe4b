/// Runs a frontend and the example shop (or your workers) on loopback, with no token needed
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(args: Args) -> anyhow::Result<()> {
    todo!()
}
