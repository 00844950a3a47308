// The clusters at a glance, and the images of one of them.

import { address, ask, keyOf } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { feeder, following, grid, picture, tile } from "./grid.js";
import { csvButton, heading, tabs } from "./heading.js";
import { icon } from "./icons.js";
import { finished } from "./jobs.js";
import { note } from "./notices.js";
import { link } from "./state.js";

const MOSAICS = [6, 3, 1]; // the numbers of pictures that fill a card
const PAGE = 120;
const STAND_INS = 3;

export const clusterTabs = (view) =>
  tabs([
    { name: "clusters", label: "Clusters", changes: { view: "clusters", cluster: "" }, current: view !== "map" },
    { name: "map", label: "Map", changes: { view: "map", cluster: "" }, current: view === "map" },
  ]);

/** Numbers change with the collection, so `cluster` in the address is a few pictures that stood for it. */
export async function clustersView({ algorithm, clusters, cluster, method, where }, interim, place) {
  const options = { algorithm, clusters, method, where, images: true };
  const sorted = (more) => finished("clusters", { ...options, ...more }, "Sorting into clusters", interim);
  const limit = Math.max(PAGE, place.shown ?? 0);
  for (const containing of cluster ? cluster.split(",") : []) {
    const own = await sorted({ containing, limit }).catch((error) => error.status !== 404 && Promise.reject(error));
    if (own) return members(own, limit);
  }
  const found = await sorted({ limit: MOSAICS[0] });
  const hits = new Map(found.images.map((hit) => [hit.id, hit]));
  const tree = {
    href: address("clusters", { run: found.run, format: "dendrogram" }),
    target: "_blank",
    name: "tree",
  };
  return h(
    "section",
    {},
    clusterTabs("clusters"),
    heading(
      "Clusters",
      `${counted(found.clusters.length, "cluster")} by ${found.method} · the large picture is the prototype`,
      found.algorithm === "agglomerative" && h("a.button", tree, icon("tree"), "Dendrogram"),
      csvButton(found.run),
    ),
    Boolean(cluster) && note("The pictures that stood for that cluster are gone. These are the clusters now."),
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
    { href: link({ cluster: keys.slice(0, STAND_INS).join() }), name: `cluster:${cluster}` },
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
