// The basket tools on the official TypeScript SDK, with Redis and no worker or authentication.
// Usage: node server.cjs PORT REDIS_URL

const { randomUUID } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { toNodeHandler } = require("@modelcontextprotocol/node");
const { McpServer, createMcpHandler } = require("@modelcontextprotocol/server");
const { createClient } = require("redis");
const { z } = require("zod");

const BASKET_SECONDS = 24 * 3600;
const [port, url] = process.argv.slice(2);
const redis = createClient({ url });
let addScript;

// The SDK makes a server for each request, so whatever can be built once is built here.
const basket = z.object({ basket_id: z.string() });
const item = basket.extend({ sku: z.string(), quantity: z.int().positive().default(1) });
const result = (data) => ({ content: [{ type: "text", text: JSON.stringify(data) }], structuredContent: data });

async function createBasket() {
  const basket_id = randomUUID();
  await redis.multi().hSet(`basket:${basket_id}`, "", 0).expire(`basket:${basket_id}`, BASKET_SECONDS).exec();
  return result({ basket_id });
}

async function addItem({ basket_id, sku, quantity }, context) {
  const key = context.mcpReq._meta?.["cloakroom/idempotencyKey"];
  if (!key) throw new Error("no idempotency key");
  const keys = [`basket:${basket_id}`, `record:${basket_id}:${key}`];
  const item_count = await redis.evalSha(addScript, { keys, arguments: [sku, String(quantity)] });
  if (item_count === null) throw new Error("no such basket");
  return result({ basket_id, view: { item_count } });
}

async function viewBasket({ basket_id }) {
  const quantities = await redis.hVals(`basket:${basket_id}`);
  return result({ view: { item_count: quantities.reduce((sum, quantity) => sum + Number(quantity), 0) } });
}

function newServer() {
  const server = new McpServer({ name: "typescript-peer", version: "0.1.0" });
  server.registerTool("create_basket", {}, createBasket);
  server.registerTool("add_item", { inputSchema: item }, addItem);
  server.registerTool("view_basket", { inputSchema: basket }, viewBasket);
  return server;
}

async function main() {
  await redis.connect();
  addScript = await redis.scriptLoad(readFileSync(`${__dirname}/../basket.lua`, "utf8"));
  const handler = createMcpHandler(newServer, { responseMode: "json" });
  createServer(toNodeHandler(handler)).listen(Number(port), "127.0.0.1");
}

main();
