/// Writes the worker contract's .proto files
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(args: Args) -> anyhow::Result<()> {
    todo!()
}
