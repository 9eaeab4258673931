export { Client } from "./client.js";
export type {
  AnswerOptions,
  ClientOptions,
  FollowOptions,
  RequestOptions,
  RetryOptions,
  SendOptions,
} from "./client.js";
export { CallFailed, Fail, ParlorError, QuestionExpired, Reject, Retry, UsageError } from "./errors.js";
export { ParlorFile } from "./file.js";
export type { FileOptions } from "./file.js";
export type * from "./types.js";
export { agent, Reply } from "./worker/agent.js";
export type { Agent, AgentOptions, Handler } from "./worker/agent.js";
export { run, serve } from "./worker/serve.js";
export type { ServeOptions } from "./worker/serve.js";
export type { AskOptions, CallOptions, Child, Saved, Task, WaitOptions } from "./worker/task.js";
