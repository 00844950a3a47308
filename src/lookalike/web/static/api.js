// Talking to the server. The cookie carries the token.

/** Lists repeat their name; empty values are left out. */
export function encode(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}

export const address = (path, values = {}) => `/api/${path}?${encode(values)}`;

/** The reply's JSON; a failure is an Error whose message is the cause. */
export async function ask(path, values, options) {
  let reply;
  try {
    reply = await fetch(address(path, values), options);
  } catch {
    throw new Error("The server does not answer; check that `lookalike serve` is still running.");
  }
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.detail);
  return body;
}

/** Where an indexed image or an upload lives. */
export const pathOf = (id) =>
  `${String(id).startsWith("u") ? "uploads" : "images"}/${encodeURIComponent(id)}`;
export const thumbnail = (id, large) => address(`${pathOf(id)}/thumbnail`, { large });

/** What the index holds, as last heard. */
export const info = {};
export const refreshInfo = async () => Object.assign(info, await ask("info"));
