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

/** For each of some paths, its last parts: as few as tell it from the others, and at least `least`. */
export function shortNames(paths, least = 1) {
  const distinct = new Set(paths);
  const names = new Map();
  for (let depth = least; names.size < distinct.size; depth++) {
    const ending = (path) =>
      path
        .split(/(?<=[/\\])/)
        .slice(-depth)
        .join("");
    for (const [name, [path, ...others]] of Map.groupBy(distinct, ending)) {
      if (!others.length && !names.has(path)) names.set(path, name);
    }
  }
  return names;
}

/** How the index shows a study's or a series' identifier. */
export const isHash = (value) => /^[0-9a-f]{32}$/.test(value);
