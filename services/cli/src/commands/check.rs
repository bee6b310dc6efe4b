/// Lists the tools that would be served, their token cost, and any problems
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(args: Args) -> anyhow::Result<()> {
    todo!()
}
