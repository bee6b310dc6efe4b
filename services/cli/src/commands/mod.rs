mod check;
mod dev;
mod init;
mod keygen;
mod local;
mod proto;
mod resolve;
mod sandbox;
mod serve;
mod shop;
mod stdio;
mod token;

#[derive(clap::Subcommand)]
pub enum Command {
    Dev(dev::Args),
    Init(init::Args),
    Check(check::Args),
    Serve(serve::Args),
    Stdio(stdio::Args),
    Shop(shop::Args),
    Sandbox(sandbox::Args),
    Keygen(keygen::Args),
    Token(token::Args),
    Resolve(resolve::Args),
    Proto(proto::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Dev(args) => dev::run(args).await,
            Self::Init(args) => init::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Serve(args) => serve::run(args).await,
            Self::Stdio(args) => stdio::run(args).await,
            Self::Shop(args) => shop::run(args).await,
            Self::Sandbox(args) => sandbox::run(args).await,
            Self::Keygen(args) => keygen::run(args).await,
            Self::Token(args) => token::run(args).await,
            Self::Resolve(args) => resolve::run(args).await,
            Self::Proto(args) => proto::run(args).await,
        }
    }
}
