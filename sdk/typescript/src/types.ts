// What the hub tells users of the library. Times are RFC 3339, in UTC.

import type { ParlorFile } from "./file.js";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/** A string is text, a `ParlorFile` or a list of them is files, and anything else is JSON. */
export type Content = string | number | boolean | null | object;

export type State = "queued" | "running" | "waiting" | "completed" | "failed" | "canceled" | "rejected";

/** One piece of a message. It has exactly one of `text`, `data`, `file` and `url`. */
export interface Part {
  text?: string;
  data?: Json;
  file?: ParlorFile;
  url?: string;
  mediaType?: string;
  name?: string;
}

/** Parts, and the usual ways to read them. */
export interface Message {
  parts: Part[];
  /** The text parts, one to a line. */
  text: string;
  /** The first JSON part. */
  data: Json | undefined;
  files: ParlorFile[];
}

export interface Said extends Message {
  role: "caller" | "agent";
}

export interface Artifact extends Message {
  /** `result` for what the agent returned. */
  name: string;
}

export interface Actor {
  /** `person`, `stranger`, `agent`, `schedule` or `hub`. */
  kind: string;
  name: string;
  /** The door by which it came in, or `api`. */
  via?: string;
}

/** What went wrong. Strangers never see it. */
export interface Fault {
  code: string;
  message: string;
  /** A stack trace. */
  detail?: string;
}

export interface Usage {
  tokens: number;
  cost: number;
}

export interface WorkerInfo {
  name: string;
  version?: string;
}

/** What a task has produced. */
export interface Output {
  agent: string;
  state: State;
  /** The artifacts' text or, with none, a completed task's last words. */
  text: string;
  /** The first JSON part, taken from the artifact `result` if that has one. */
  data: Json | undefined;
  /** The files of all its artifacts. */
  files: ParlorFile[];
  artifacts: Artifact[];
  /** Its last words. */
  message?: string;
  /** Why it failed, or why its latest turn died. */
  error?: Fault;
}

/** How a child, or a task that came before, ended. */
export interface Result extends Output {
  /** Its id. */
  task: string;
}

/** A task as a client sees it. */
export interface TaskInfo extends Output {
  id: string;
  thread: string;
  /** Why it is not advancing. */
  reason?: { kind: string; text: string };
  caller: Actor;
  /** The start of the request. */
  title: string;
  createdAt: string;
  /** When it entered its state. */
  since: string;
  /** The number of its latest event. */
  seq: number;
  turns: number;
  priority: number;
  deadline?: string;
  parent?: string;
  /** How many children it has started. */
  children: number;
  after: string[];
  retryOf?: string;
  retriedAs?: string;
  /** The holds that it has, or is in line for. */
  holds: string[];
  worker?: WorkerInfo;
  /** Its latest progress message. */
  progress?: string;
  usage?: Usage;
  /** Its open questions; for a root, those of its whole tree. */
  questions: Question[];
}

export interface Question {
  id: string;
  /** The task that asked. */
  task: string;
  agent: string;
  key: string;
  text: string;
  choices: string[];
  schema?: Json;
  approval: boolean;
  /** It asks for a sign-in or a grant that happens elsewhere. */
  auth?: boolean;
  /** Whom it is for. */
  to: string;
  state: "open" | "answered" | "expired" | "withdrawn";
  askedAt: string;
  deadline?: string;
  answer?: Answer;
}

export interface Answer {
  text: string;
  /** The value that fitted the schema. */
  data?: Json;
  attachments: Part[];
  by: Actor;
  at: string;
}

/** One line of a task's record. */
export interface TaskEvent {
  task: string;
  /** Counts from 1, with no gaps. */
  seq: number;
  at: string;
  /** From an open set, such as `progress`, `step`, `artifact`, `asked` and `ended`. */
  kind: string;
  by: Actor;
  /** The task's state just after it. */
  state: State;
  turn: number;
  /** For `progress` and `log`, the message itself. Otherwise what happened, in words. */
  text: string;
  /** The key of the step, call or sleep, or the name of the artifact or hold. */
  key?: string;
  /** The request, or a piece of an artifact. */
  parts: Part[];
  /** The parts add to the artifact. Otherwise they begin a new draft of it. */
  append: boolean;
  question?: string;
  /** The child, or the retry. */
  otherTask?: string;
  worker?: WorkerInfo;
  error?: Fault;
}

/** Why a task is where it is. */
export interface Why {
  /** From the task that was asked about to the root cause. */
  chain: { task: string; agent: string; state: State; reason?: string; text: string }[];
  /** The whole chain as one sentence. */
  text: string;
  advice?: string;
  /** The command that would help. */
  command?: string;
}
