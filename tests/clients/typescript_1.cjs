// The 1.x TypeScript SDK.

const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");
const { capabilities, confirm, endpoint, info, shop } = require("./journey.cjs");

const client = new Client(info, { capabilities });
client.setRequestHandler(ElicitRequestSchema, confirm);
shop(client, new StreamableHTTPClientTransport(...endpoint));
