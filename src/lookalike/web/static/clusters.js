// The clusters at a glance, and the images of one of them.

import { address, ask } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { feeder, grid, picture, tile } from "./grid.js";
import { csvLink, heading } from "./heading.js";
import { icon } from "./icons.js";
import { finished } from "./jobs.js";
import { note } from "./notices.js";
import { link } from "./state.js";

const MOSAICS = [6, 3, 1]; // the numbers of pictures that fill a card
const PAGE = 120;

export async function clustersView({ algorithm, clusters, cluster, method, where }, interim) {
  const options = { algorithm, clusters, method, where };
  const found = await finished(
    "clusters",
    { ...options, cluster, limit: MOSAICS[0] },
    "Sorting into clusters",
    interim,
  );
  if (cluster) return members(options, found.clusters[0]);
  const tree = { href: address("clusters", { ...options, format: "dendrogram" }), target: "_blank" };
  return h(
    "section",
    {},
    heading(
      "Clusters",
      `${counted(found.clusters.length, "cluster")} by ${found.method} · the large picture is the prototype`,
      found.algorithm === "agglomerative" && h("a.button", tree, icon("tree"), "Dendrogram"),
      csvLink("clusters", options),
    ),
    found.notes.map(note),
    h("div.clusters", {}, found.clusters.map(card)),
  );
}

function mosaic(members) {
  const count = MOSAICS.find((each) => each <= members.length);
  return h(
    "div.mosaic",
    { "data-count": count },
    members.slice(0, count).map(({ id }) => picture(id)),
  );
}

const card = ({ cluster, size, members }) =>
  h(
    "a.cluster",
    { href: link({ cluster }) },
    mosaic(members),
    h("p", {}, h("strong", {}, `Cluster ${cluster}`), h("small", {}, counted(size, "image"))),
  );

async function members(options, { cluster, size }) {
  let offset = 0;
  async function more() {
    if (offset >= size) return null;
    const page = (await ask("clusters", { ...options, cluster, offset, limit: PAGE })).clusters[0].members;
    if (!page.length) return null;
    const prototype = offset ? null : page[0].id;
    offset += PAGE;
    const { images } = await ask("images", { id: page.map(({ id }) => id), limit: PAGE });
    return images.map((hit) => tile(hit, { badge: hit.id === prototype && "prototype" }));
  }
  const list = grid(await more());
  const back = h("a.button", { href: link({ cluster: "" }) }, icon("left"), "All clusters");
  const subtitle = `${counted(size, "image")} · the most typical first`;
  return h("section", {}, heading(`Cluster ${cluster}`, subtitle, back), list, feeder(list, more));
}
