// Calls rankmeld: one unary call, one stream, and one request that it refuses.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { credentials, Metadata, status, type ServiceError } from "@grpc/grpc-js";
import { BadRequest, ErrorInfo } from "./gen/google/rpc/error_details.js";
import { Status } from "./gen/google/rpc/status.js";
import {
  CandidateList,
  Direction,
  FuseRequest,
  FuseStreamRequest,
  RankingServiceClient,
  type FuseResponse,
  type FuseStreamResponse,
} from "./gen/rankmeld/v1/ranking.js";

const MAX_ATTEMPTS = 5;
// Overload and shutdown are UNAVAILABLE, and every call is safe to repeat.
const SERVICE_CONFIG = {
  methodConfig: [
    {
      name: [{ service: "rankmeld.v1.RankingService" }],
      retryPolicy: {
        maxAttempts: MAX_ATTEMPTS,
        initialBackoff: "0.05s",
        maxBackoff: "1s",
        backoffMultiplier: 3,
        retryableStatusCodes: ["UNAVAILABLE"],
      },
    },
  ],
};

const { RANKMELD_ADDR, RANKMELD_CA, RANKMELD_TOKEN } = process.env;
// Make one client and share it.
const client = new RankingServiceClient(
  RANKMELD_ADDR ?? "127.0.0.1:50051",
  RANKMELD_CA ? credentials.createSsl(readFileSync(RANKMELD_CA)) : credentials.createInsecure(),
  { "grpc.service_config": JSON.stringify(SERVICE_CONFIG) },
);
const metadata = new Metadata();
if (RANKMELD_TOKEN) metadata.set("authorization", `Bearer ${RANKMELD_TOKEN}`);
const callOptions = () => ({ deadline: Date.now() + 5000 });

function show(label: string, { results }: FuseResponse): void {
  console.log(`${label}:`, results.map(({ id, score = 0 }) => `${id} ${score.toFixed(4)}`).join(", "));
}

function fuse(request: Partial<FuseRequest>): Promise<FuseResponse> {
  return new Promise((resolve, reject) => {
    client.fuse(FuseRequest.create(request), metadata, callOptions(), (error, response) => {
      if (error) reject(error);
      else resolve(response);
    });
  });
}

/** Sends one query a list at a time, as you would when each retriever answers. */
async function stream(lists: CandidateList[]): Promise<void> {
  const call = client.fuseStream(metadata, callOptions());
  for (const [index, list] of lists.entries()) {
    const more = index + 1 < lists.length;
    call.write(FuseStreamRequest.create({ queryId: "q1", request: { lists: [list] }, more }));
  }
  call.end();
  for await (const { provisional, response, error } of call as AsyncIterable<FuseStreamResponse>) {
    if (error) throw Object.assign(new Error(error.message), error);
    if (response) show(provisional ? "provisional" : "final", response);
  }
}

function hasCode(error: unknown, code: status): boolean {
  return error instanceof Error && "code" in error && error.code === code;
}

/** Reads the details of a failed call. Branch on the reason: the message may be reworded. */
function reasonAndField(error: ServiceError): { reason: string; field: string } {
  const [bytes] = error.metadata.get("grpc-status-details-bin");
  const details = bytes instanceof Buffer ? Status.decode(bytes).details : [];
  const find = (type: string) => details.find((d) => d.typeUrl.endsWith(type))?.value ?? new Uint8Array();
  return {
    reason: ErrorInfo.decode(find("/google.rpc.ErrorInfo")).reason,
    field: BadRequest.decode(find("/google.rpc.BadRequest")).fieldViolations[0]?.field ?? "",
  };
}

const keyword = CandidateList.create({ name: "keyword", ids: ["a", "b", "c"], scores: [12.1, 9.4, 3.2] });
const vector = CandidateList.create({
  name: "vector",
  ids: ["b", "d", "a"],
  scores: [0.12, 0.31, 0.45],
  direction: Direction.DIRECTION_LOWER_IS_BETTER,
});

show("fused", await fuse({ lists: [keyword, vector], topK: 10 }));

// gRPC stops retrying a stream once it has begun, so resend what has no final answer.
for (let attempt = 1; ; attempt++) {
  try {
    await stream([keyword, vector]);
    break;
  } catch (error) {
    if (attempt === MAX_ATTEMPTS || !hasCode(error, status.UNAVAILABLE)) throw error;
    await sleep(Math.random() * Math.min(50 * 3 ** (attempt - 1), 1000));
  }
}

// Distances that do not say so are refused, rather than ranked backwards.
try {
  await fuse({ lists: [{ ...vector, direction: Direction.DIRECTION_UNSPECIFIED }] });
} catch (error) {
  if (!hasCode(error, status.INVALID_ARGUMENT)) throw error;
  const { reason, field } = reasonAndField(error as ServiceError);
  console.log(`refused: ${reason} at ${field}`);
}

client.close();
