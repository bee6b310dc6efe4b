/// Runs a frontend
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(args: Args) -> anyhow::Result<()> {
    todo!()
}
