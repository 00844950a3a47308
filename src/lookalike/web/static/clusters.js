// The clusters at a glance, and the images of one of them.

import { address, ask, keyOf } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { feeder, following, grid, picture, tile } from "./grid.js";
import { csvButton, heading } from "./heading.js";
import { icon } from "./icons.js";
import { finished } from "./jobs.js";
import { note } from "./notices.js";
import { link } from "./state.js";

const MOSAICS = [6, 3, 1]; // the numbers of pictures that fill a card
const PAGE = 120;

/** Numbers change with the collection, so `cluster` in the address is the picture that stood for it. */
export async function clustersView({ algorithm, clusters, cluster, method, where }, interim, place) {
  const limit = cluster ? Math.max(PAGE, place.shown ?? 0) : MOSAICS[0];
  const options = { algorithm, clusters, method, where, containing: cluster, images: true, limit };
  const found = await finished("clusters", options, "Sorting into clusters", interim);
  if (cluster) return members(found, limit);
  const hits = new Map(found.images.map((hit) => [hit.id, hit]));
  const tree = {
    href: address("clusters", { run: found.run, format: "dendrogram" }),
    target: "_blank",
    name: "tree",
  };
  return h(
    "section",
    {},
    heading(
      "Clusters",
      `${counted(found.clusters.length, "cluster")} by ${found.method} · the large picture is the prototype`,
      found.algorithm === "agglomerative" && h("a.button", tree, icon("tree"), "Dendrogram"),
      csvButton(found.run),
    ),
    found.notes.map(note),
    h(
      "div.clusters",
      {},
      found.clusters.map((each) => card(each, hits)),
    ),
  );
}

function card({ cluster, size, members }, hits) {
  const keys = members.filter(({ id }) => hits.has(id)).map(({ id }) => keyOf(hits.get(id)));
  const count = MOSAICS.find((each) => each <= keys.length);
  if (!count) return null;
  return h(
    "a.cluster",
    { href: link({ cluster: keys[0] }), name: `cluster:${cluster}` },
    h(
      "div.mosaic",
      { "data-count": count },
      keys.slice(0, count).map((key) => picture(key)),
    ),
    h("p", {}, h("strong", {}, `Cluster ${cluster}`), h("small", {}, counted(size, "image"))),
  );
}

function members({ clusters: [{ cluster, size, prototype }], images, run }, loaded) {
  const tiles = (hits) => hits.map((hit) => tile(hit, { badge: hit.id === prototype.id && "prototype" }));
  const more = following(loaded, size, PAGE, async (offset, limit) =>
    tiles((await ask("clusters", { run, cluster, offset, limit, images: true })).images),
  );
  const list = grid(tiles(images));
  const back = h("a.button", { href: link({ cluster: "" }), name: "back" }, icon("left"), "All clusters");
  const subtitle = `${counted(size, "image")} · the most typical first`;
  return h("section", {}, heading(`Cluster ${cluster}`, subtitle, back), list, feeder(list, more));
}
