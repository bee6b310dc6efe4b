/// Prints a configuration for an existing gRPC service, to edit
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(args: Args) -> anyhow::Result<()> {
    todo!()
}
