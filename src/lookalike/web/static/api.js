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

/** A hit's name in addresses: its id, and in a file of several frames the one that matched, as in `12:3`. */
export const keyOf = ({ id, frame }) => (frame == null ? String(id) : `${id}:${frame}`);
export const frameOf = (key) => String(key).split(":")[1];

/** Where an indexed image or an upload lives. */
export const pathOf = (key) =>
  `${String(key).startsWith("u") ? "uploads" : "images"}/${encodeURIComponent(String(key).split(":")[0])}`;
export const thumbnail = (key, large) => address(`${pathOf(key)}/thumbnail`, { large, frame: frameOf(key) });

/** What the index holds, as last heard. */
export const info = {};
export const refreshInfo = async () => Object.assign(info, await ask("info"));
