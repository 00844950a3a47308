// Numbers and names as people read them.

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const baseName = (path) => path.split(/[/\\]/).pop();
export const folderOf = (path) => path.slice(0, -baseName(path).length - 1);
export const fieldLabel = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export const clock = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function fileSize(bytes) {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}
