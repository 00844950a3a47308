"""A small detection set, and its labels in each format."""

import json

from helpers import save, scene

WIDTH, HEIGHT = 96, 64
CLASSES = "chair", "unused", "dining table"
LABELS = {
    "train/1": [("chair", 24, 16, 48, 32), ("dining table", 0, 0, 12, 8), ("chair", 60, 40, 24, 16)],
    "train/2": [("dining table", 48, 8, 24, 48)],
    "train/3": [],
    "val/1": [("dining table", 12, 32, 36, 16)],
    "val/4": [("chair", 0, 0, 96, 64)],
}
"""In pixels. Both splits have a picture called 1."""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text), "utf-8", newline="")
    return path


def write_pictures(folder):
    for seed, name in enumerate(LABELS):
        save(folder / "images" / f"{name}.png", scene(seed))


def yolo_text(boxes):
    return "".join(
        f"{CLASSES.index(name)} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}\n"
        for name, x, y, w, h in boxes
    )


def write_yolo(folder):
    for name, boxes in LABELS.items():
        write(folder / "labels" / f"{name}.txt", yolo_text(boxes))
    return write(
        folder / "data.yaml", f"train: images/train\nval: images/val\ntest:\nnames: {list(CLASSES)}\n"
    )


def coco(split, labels=LABELS):
    """The categories' ids are 1, 11 and 21."""
    images, annotations = [], []
    for name, boxes in labels.items():
        if name.startswith(split):
            images.append(
                {
                    "id": len(images),
                    "file_name": f"{name.split('/')[1]}.png",
                    "width": WIDTH,
                    "height": HEIGHT,
                }
            )
            for label, *bbox in boxes:
                ids = {
                    "id": len(annotations),
                    "image_id": images[-1]["id"],
                    "category_id": 1 + 10 * CLASSES.index(label),
                }
                annotations.append({**ids, "bbox": bbox, "iscrowd": 0})
    categories = [{"id": 1 + 10 * number, "name": name} for number, name in enumerate(CLASSES)]
    return {"images": images, "annotations": annotations, "categories": categories}


def labels_in(index):
    """What the index holds, in the form of `LABELS`."""
    found = {}
    for hit in index.browse(limit=100):
        if (boxes := index.image(hit.id).boxes) is not None:
            sides = hit.metadata["width"], hit.metadata["height"]
            found["/".join(hit.path.replace("\\", "/").split("/")[-2:]).rpartition(".")[0]] = [
                (
                    box.name,
                    *(
                        round(part * side, 2)
                        for part, side in zip((box.x, box.y, box.width, box.height), sides * 2, strict=True)
                    ),
                )
                for box in boxes
            ]
    return found
