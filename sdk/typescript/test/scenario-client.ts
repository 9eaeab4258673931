import {
  Client,
  type Content,
  ParlorError,
  ParlorFile,
  type SendOptions,
  type TaskInfo,
} from "../src/index.js";

type Operation = (first: string, second: string, third: string) => Promise<unknown>;
type GivenOptions = Omit<SendOptions, "files"> & { files?: string[]; deadline_ms?: number };

const client = new Client();

function print(value: unknown): void {
  console.log(JSON.stringify(value));
}

function summary({ id, state, thread, text, reason, questions }: TaskInfo): object {
  return {
    id,
    state,
    thread,
    text,
    reason: reason?.kind ?? null,
    questions: questions.map(({ text }) => text),
  };
}

const operations: Record<string, Operation> = {
  async send(agent, text, json) {
    const { files = [], deadline_ms, ...options } = JSON.parse(json || "{}") as GivenOptions;
    const task = await client.send(agent, text, {
      ...options,
      files: await Promise.all(files.map((path) => ParlorFile.fromPath(path))),
      deadline: deadline_ms === undefined ? undefined : new Date(Date.now() + deadline_ms),
    });
    return summary(task);
  },
  get: (task) => client.get(task).then(summary),
  wait: (task) => client.wait(task).then(summary),
  cancel: (task) => client.cancel(task).then(summary),
  pause: (task) => client.pause(task).then(summary),
  resume: (task) => client.resume(task).then(summary),
  retry: (task, how) =>
    client.retry(task, how === "fresh" ? { fresh: true } : { fromStep: how || undefined }).then(summary),
  async follow(task, after) {
    for await (const { seq, kind, text } of client.follow(task, { after: Number(after) }))
      print({ seq, kind, text });
  },
  answer: async (to, text) => ({ state: (await client.answer(to, text)).state }),
  "answer-json": async (to, json) => ({
    state: (await client.answer(to, JSON.parse(json) as Content)).state,
  }),
  inbox: async () =>
    (await client.inbox()).map(({ id, task, text, choices }) => ({ id, task, text, choices })),
  why: (task) => client.why(task),
  async download(task, path) {
    const [file] = (await client.get(task)).files;
    await file?.save(path);
    return { name: file?.name, size: file?.size };
  },
};

export async function operate(name: string, [first = "", second = "", third = ""]: string[]): Promise<void> {
  const operation = operations[name];
  if (!operation) throw new Error(`There is no operation \`${name}\`.`);
  try {
    const outcome = await operation(first, second, third);
    if (outcome !== undefined) print(outcome);
  } catch (error) {
    if (!(error instanceof ParlorError)) throw error;
    print({ code: error.code, message: error.message, hint: error.hint ?? null });
    process.exitCode = 1;
  }
}
