import { answer, api, ApiError, within, type Schemas } from "./client";

/** The events in a body of server-sent events, whose data is JSON. */
async function* eventsIn(body: ReadableStream<Uint8Array>) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let unfinished = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => {
      throw new ApiError(0);
    });
    if (done) return;
    const blocks = (unfinished + decoder.decode(value, { stream: true })).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const lines of blocks.map((block) => block.split("\n"))) {
      const field = (name: string) =>
        lines.find((line) => line.startsWith(name))?.slice(name.length);
      const [name, data] = [field("event:"), field("data:")];
      // The gateway also sends comments, to keep the connection open.
      if (name && data) yield { name: name.trim(), data: JSON.parse(data) as unknown };
    }
  }
}

/** Asks for a decision, and passes on all of its reasoning so far whenever that grows. */
export async function streamDecision(
  name: string,
  request: Schemas["DecisionRequest"],
  signal: AbortSignal,
  onReasoning: (text: string) => void,
): Promise<Schemas["Decision"]> {
  const body = { ...request, stream: true };
  const stream = await answer(
    api.POST("/v1/environments/{name}/decisions", {
      ...within(name),
      body,
      signal,
      parseAs: "stream",
    }),
  );
  let reasoning = "";
  for await (const { name, data } of stream ? eventsIn(stream) : []) {
    if (name === "reasoning") onReasoning((reasoning += (data as { text: string }).text));
    if (name === "decision") return data as Schemas["Decision"];
    if (name === "error") {
      const problem = data as Schemas["Problem"];
      throw new ApiError(problem.status, problem);
    }
  }
  throw new ApiError(0);
}
