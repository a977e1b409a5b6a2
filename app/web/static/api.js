// Talks to the service. Paths are relative, so the page also works under a proxy's prefix.

import { askForKey, currentKey } from "./key.js";

const UNREACHABLE = {
  code: "unreachable",
  detail: "The service did not answer, or a file could not be read. Check both, and try again.",
};

/** A problem response. Its message names the cause and the remedy. */
export class Refusal extends Error {
  constructor({ code, detail }) {
    super(detail);
    this.code = code;
  }
}

export const get = (path, query = {}) => call("GET", `${path}?${new URLSearchParams(query)}`);

export const post = (path, content) =>
  call("POST", path, new Blob([JSON.stringify(content)], { type: "application/json" }));

export function classify(files, model, watch) {
  const body = new FormData();
  for (const file of files) body.append("file", file, "file"); // a name can be a patient's
  return call("POST", `v1/classify?${new URLSearchParams({ model, viewer: true })}`, body, watch);
}

async function call(method, url, body, watch = {}) {
  for (;;) {
    const key = currentKey();
    const { status, response } = await send(method, url, key, body, watch);
    if (status === 401) await askForKey(key);
    else if (status < 300 && response) return response;
    else throw new Refusal(response?.code ? response : foreign(status));
  }
}

const foreign = (status) => ({
  code: "unreachable",
  detail: `The answer (HTTP ${status}) did not come from the service. Check its proxy.`,
});

// fetch() cannot report an upload's progress.
function send(method, url, key, body, { onProgress, signal }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onerror = () => reject(new Refusal(UNREACHABLE));
    request.onabort = () => reject(signal?.reason ?? new Refusal(UNREACHABLE));
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}
