// From the hub's JSON to users' values. `api` is where their files will be fetched from.

import { ParlorFile } from "./file.js";
import type { Api } from "./http.js";
import type { Message, Output, Part, Question, Result, TaskEvent, TaskInfo } from "./types.js";
import type * as wire from "./wire.js";

function decodeParts(parts: wire.Part[], api: Api): Part[] {
  return parts.map((part) => {
    const { bytes, blob, media_type, ...same } = part;
    const isFile = bytes !== undefined || blob !== undefined;
    return {
      ...same,
      ...(isFile && { file: ParlorFile.fromPart(part, api) }),
      ...(media_type && { mediaType: media_type }),
    };
  });
}

export function decodeMessage(sent: wire.Part[], api: Api): Message {
  const parts = decodeParts(sent, api);
  return {
    parts,
    text: parts.flatMap((part) => part.text ?? []).join("\n"),
    data: parts.find((part) => part.data !== undefined)?.data,
    files: parts.flatMap((part) => part.file ?? []),
  };
}

function decodeArtifacts(sent: wire.Artifact[], api: Api): Pick<Output, "artifacts" | "data" | "files"> {
  const artifacts = sent.map(({ name, parts }) => ({ name, ...decodeMessage(parts, api) }));
  const withData = artifacts.filter(({ data }) => data !== undefined);
  return {
    artifacts,
    data: (withData.find(({ name }) => name === "result") ?? withData[0])?.data,
    files: artifacts.flatMap(({ files }) => files),
  };
}

export function decodeResult(result: wire.Result, api: Api): Result {
  return { ...result, ...decodeArtifacts(result.artifacts, api) };
}

export function decodeQuestion({ asked_at, answer, ...same }: wire.Question, api: Api): Question {
  return {
    choices: [],
    approval: false,
    ...same,
    askedAt: asked_at,
    ...(answer && { answer: { ...answer, attachments: decodeParts(answer.attachments ?? [], api) } }),
  };
}

export function decodeEvent({ parts = [], other_task, ...same }: wire.Event, api: Api): TaskEvent {
  return {
    append: false,
    ...same,
    parts: decodeParts(parts, api),
    ...(other_task && { otherTask: other_task }),
  };
}

export function decodeTask(task: wire.Task, api: Api): TaskInfo {
  const { artifacts = [], questions = [], created_at, retry_of, retried_as, ...same } = task;
  return {
    text: "",
    priority: 0,
    children: 0,
    after: [],
    holds: [],
    ...same,
    ...decodeArtifacts(artifacts, api),
    questions: questions.map((question) => decodeQuestion(question, api)),
    createdAt: created_at,
    ...(retry_of && { retryOf: retry_of }),
    ...(retried_as && { retriedAs: retried_as }),
  };
}
