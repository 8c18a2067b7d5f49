// Searches a daemon that was started with `backtrail serve --listen 127.0.0.1:PORT`.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const [address, tokenFile, query] = process.argv.slice(2);
if (!query) {
  console.error("usage: node search.js 127.0.0.1:PORT TOKEN_FILE QUERY");
  process.exit(4);
}

const includeDirs = [fileURLToPath(new URL("../../proto", import.meta.url))];
const definition = protoLoader.loadSync("backtrail/v1/logs.proto", { includeDirs, defaults: true });
const { LogService } = grpc.loadPackageDefinition(definition).backtrail.v1;

// Without TLS, which is safe on loopback only. Elsewhere use grpc.credentials.createSsl.
const client = new LogService(address, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });

try {
  const metadata = new grpc.Metadata();
  metadata.set("authorization", `Bearer ${readFileSync(tokenFile, "utf8").trim()}`);
  for await (const { matches, summary, coverage } of client.search({ query, scope: { fresh: true } }, metadata)) {
    for (const { record } of matches) {
      // As JSON, so that escape sequences in a log do not reach the terminal.
      console.log(JSON.stringify({ agent: record.agent, pointer: record.pointer, text: record.text }));
    }
    if (summary) {
      console.error(`matches: ${summary.totalMatches}, files: ${coverage.files}, skipped: ${coverage.skippedCount}`);
      process.exitCode = summary.totalMatches ? 0 : 1;
    }
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 4;
} finally {
  client.close();
}
