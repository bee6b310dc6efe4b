/// Serves one desktop client on stdin and stdout
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(args: Args) -> anyhow::Result<()> {
    todo!()
}
