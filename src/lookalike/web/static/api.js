// Talking to the server. All addresses are relative, as a proxy may put the page under a path.

/** Unlike a cookie, the storage is not shared with the host's other ports. */
const TOKEN = `token ${location.pathname}`;
const bearing = (token) => ({ Authorization: `Bearer ${token}` });

/** Lists repeat their name; empty values are left out. */
export function encode(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}

const route = (path, values = {}) => `api/${path}?${encode(values)}`;

/** For a picture or a link, which can send no token. The server has set a cookie for these addresses alone. */
export const address = (path, values) => new URL(`${info.view}/${route(path, values)}`, location).href;

/** By its message: the `cause`, `remedy` and `value` of all the advice that replies have held. */
export const advised = new Map();

async function contentOf(reply) {
  const content = await reply.json();
  for (const each of content.advice ?? []) advised.set(each.message, each);
  return content;
}

/** The reply; a failure is an Error whose message is the cause, and whose `status` is 0 if none came. */
export async function request(path, values, options) {
  let reply;
  try {
    const headers = { ...bearing(localStorage[TOKEN] ?? ""), ...options?.headers };
    reply = await fetch(route(path, values), { ...options, headers });
  } catch {
    const cause = "The server does not answer; check that it is still running in its terminal.";
    throw Object.assign(new Error(cause), { status: 0 });
  }
  if (reply.ok) return reply;
  // A proxy's own refusal is not JSON.
  const { detail = `The proxy answers with the error ${reply.status}.` } = await contentOf(reply).catch(() => ({}));
  throw Object.assign(new Error(detail), { status: reply.status });
}

/** Keeps the token unless the server refuses it, so that a wrong link does not undo the right one. */
export async function signIn(token) {
  await request("info", {}, { headers: bearing(/^[!-~]+$/.test(token) ? token : "") });
  localStorage[TOKEN] = token;
}

export const ask = async (path, values, options) => contentOf(await request(path, values, options));

/** Whatever the browser takes a file for, the server gets its bytes. */
export const sending = (body) => ({
  method: "POST",
  body,
  headers: { "Content-Type": "application/octet-stream" },
});

export const asOwner = (values = {}) => ({
  method: "POST",
  body: JSON.stringify(values),
  headers: { "Content-Type": "application/json" },
});
export const tell = (path, values) => ask(`own/${path}`, {}, asOwner(values));

/** A hit's name in addresses: `ID-CONTENT`, and in a file of several frames the one that matched, as in `…:3`. */
export const keyOf = ({ id, content, frame }) => `${id}-${content}${frame == null ? "" : `:${frame}`}`;
export const frameOf = (key) => String(key).split(":")[1];
export const fileOf = (key) => String(key).split(":")[0];
export const isUpload = (key) => key.startsWith("u");

/** Whether two keys name one picture, though its file may have been renamed in between. */
export const isSame = (one = "", other = "") => one.replace(/^\d+-/, "") === other.replace(/^\d+-/, "");

/** Where an indexed image or an upload lives. */
export const pathOf = (key) => `${isUpload(key) ? "uploads" : "images"}/${encodeURIComponent(fileOf(key))}`;
export const thumbnail = (key, options) =>
  address(`${pathOf(key)}/thumbnail`, { frame: frameOf(key), ...options });

/** What the index holds, as last heard. */
export const info = {};
export async function refreshInfo() {
  Object.assign(info, { default_method: null, learned: null, activity: null }, await ask("info"));
}
export const isOwner = () => Boolean(info.activity);
