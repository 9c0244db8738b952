import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

const REPOSITORY = resolve(import.meta.dirname, "../../..");
const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

export type Server = Awaited<ReturnType<typeof startServer>>;

/** Runs the real binary on a free port, with a data folder of its own. */
export async function startServer() {
  const folder = await mkdtemp(join(tmpdir(), "dyad-dashboard-"));
  // Under root, Postgres runs as another user, which has to reach its files.
  await chmod(folder, 0o755);
  const data = join(folder, "data");
  const binary = process.env.DYAD_BIN ?? join(REPOSITORY, "target/release/dyad");
  const env = {
    DYAD_TOOLS: join(REPOSITORY, ".tools/runtime"),
    ...process.env,
    DYAD_MODEL: MODEL,
    DYAD_BACKBONES: `world=${MODEL}+sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2`,
  };
  const child = spawn(binary, ["up", "--data-dir", data, "--listen", "127.0.0.1:0"], { env });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (chunk: Buffer) => (log += chunk.toString()));

  const link = await new Promise<string>((found, failed) => {
    createInterface(child.stdout).on("line", (line) => {
      const printed = /http\S+\/sign-in#token=\S+/.exec(line);
      if (printed) found(printed[0]);
    });
    exited.then(() => failed(new Error(`dyad ended without a sign-in link:\n${log}`)), failed);
  });
  const credentials = await readFile(join(data, "credentials.json"), "utf8");
  const keys = JSON.parse(credentials) as { api_key: string; operator_key: string };
  return {
    link,
    url: new URL(link).origin,
    apiKey: keys.api_key,
    operatorKey: keys.operator_key,
    async stop() {
      child.kill("SIGTERM");
      await exited;
      await rm(folder, { recursive: true });
    },
  };
}
