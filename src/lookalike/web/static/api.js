// Talking to the server. The cookie carries the token.

/** Lists repeat their name; empty values are left out. */
export function encode(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}

export const address = (path, values = {}) => `/api/${path}?${encode(values)}`;

/** The reply; a failure is an Error whose message is the cause, and whose `status` is 0 if none came. */
export async function request(path, values, options) {
  let reply;
  try {
    reply = await fetch(address(path, values), options);
  } catch {
    const cause = "The server does not answer; check that it is still running in its terminal.";
    throw Object.assign(new Error(cause), { status: 0 });
  }
  if (!reply.ok) throw Object.assign(new Error((await reply.json()).detail), { status: reply.status });
  return reply;
}

export const ask = async (path, values, options) => (await request(path, values, options)).json();

/** Whatever the browser takes a file for, the server gets its bytes. */
export const sending = (body) => ({
  method: "POST",
  body,
  headers: { "Content-Type": "application/octet-stream" },
});

/** The cookie only lets the page read. To change things it shows the token, which no other port can get at. */
export const asOwner = (values = {}) => ({
  method: "POST",
  body: JSON.stringify(values),
  headers: { "Content-Type": "application/json", Authorization: `Bearer ${localStorage.token}` },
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
