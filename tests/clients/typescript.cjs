// The current TypeScript SDK.

const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { capabilities, confirm, endpoint, info, shop } = require("./journey.cjs");

const client = new Client(info, { capabilities, versionNegotiation: { mode: "auto" } });
client.setRequestHandler("elicitation/create", confirm);
shop(client, new StreamableHTTPClientTransport(...endpoint));
