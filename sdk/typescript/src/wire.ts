// The hub's JSON. Fields at their default are left out.

import type * as api from "./types.js";

export const PROTOCOL = 1;

export interface Blob {
  id: string;
  size: number;
}

export interface Part {
  text?: string;
  data?: api.Json;
  bytes?: string;
  url?: string;
  blob?: Blob;
  media_type?: string;
  name?: string;
}

export interface Refusal {
  code: string;
  message: string;
  hint?: string | undefined;
}

/** `Public` as it is sent: `Replaced` fields give way to `Own`, and `Defaulted` ones may be missing. */
type Sent<Public, Replaced extends keyof Public, Defaulted extends keyof Public, Own> = Omit<
  Public,
  Replaced | Defaulted
> &
  Partial<Pick<Public, Defaulted>> &
  Own;

export interface Artifact {
  name: string;
  parts: Part[];
}

export type Result = Sent<api.Result, "data" | "files" | "artifacts", never, { artifacts: Artifact[] }>;

export type Answer = Sent<api.Answer, "attachments", never, { attachments?: Part[] }>;

export type Question = Sent<
  api.Question,
  "askedAt" | "answer",
  "choices" | "approval",
  { asked_at: string; answer?: Answer }
>;

export type Event = Sent<
  api.TaskEvent,
  "parts" | "otherTask",
  "append",
  { parts?: Part[]; other_task?: string }
>;

export type Task = Sent<
  api.TaskInfo,
  "data" | "files" | "artifacts" | "questions" | "createdAt" | "retryOf" | "retriedAs",
  "text" | "priority" | "children" | "after" | "holds",
  {
    artifacts?: Artifact[];
    questions?: Question[];
    created_at: string;
    retry_of?: string;
    retried_as?: string;
  }
>;

export interface TurnRef {
  task: string;
  turn: number;
}

export function turnId({ task, turn }: TurnRef): string {
  return `${task}/${turn}`;
}

export interface Turn extends TurnRef {
  attempt: number;
  agent: string;
  thread: string;
  caller: api.Actor;
  parts: Part[];
  metadata: Record<string, api.Json>;
  message_id?: string;
  traceparent?: string;
  history: { role: api.Said["role"]; parts: Part[] }[];
  after: Result[];
  steps: Record<string, api.Json>;
  slept: string[];
}

export interface Welcome {
  heartbeat_ms: number;
  lease_ms: number;
  max_frame_bytes: number;
  reclaimed: TurnRef[];
}

export type Ending =
  | { op: "complete"; result: Part[]; message?: string }
  | { op: "suspend" | "abandon" }
  | { op: "retry"; error: api.Fault; after_ms?: number | undefined }
  | { op: "fail"; message?: string; error?: api.Fault }
  | { op: "reject"; message: string };

export type Report =
  | Ending
  | { op: "progress" | "log"; text: string }
  | { op: "stream"; name: string; text: string }
  | { op: "step"; key: string; value: unknown }
  | { op: "artifact"; name: string; parts: Part[] }
  | { op: "usage"; tokens: number; cost: number }
  | ({ op: "ask"; key: string; text: string } & Ask)
  | ({ op: "start"; key: string; agent: string; parts: Part[] } & Start)
  | { op: "wait"; keys: string[] }
  | { op: "answer"; question: string; parts: Part[] }
  | { op: "pass"; question: string }
  | { op: "hold" | "release"; name: string }
  | { op: "sleep"; key: string; ms: number };

export interface Ask {
  choices?: readonly string[] | undefined;
  schema?: object | boolean;
  approval?: boolean;
  auth?: boolean | undefined;
  operator?: boolean | undefined;
  timeout_ms?: number | undefined;
}

interface Start {
  metadata: object | undefined;
  answers: boolean;
  priority: number | undefined;
  timeout_ms: number | undefined;
}

export type Reply =
  | { status: "ok" | "pending" | "expired" }
  | { status: "answered"; answer: Answer }
  | { status: "started"; task: string }
  | { status: "ended"; results: Result[] }
  | { status: "asked"; questions: { call: string; question: Question }[] }
  | { status: "refused"; error: Refusal };

export type TurnFrame =
  | ({ type: "turn" } & Turn)
  | ({ type: "reply"; seq: number; reply: Reply } & TurnRef)
  | ({ type: "stop"; reason: string } & TurnRef);

export type HubFrame =
  TurnFrame | ({ type: "welcome" } & Welcome) | { type: "heartbeat" } | { type: "error"; error: Refusal };
