"""Data sets in containers, written by the standard library and by their usual writers."""

import io
import tarfile
import zipfile

from helpers import scene
from PIL import Image

CLASSES = ["kind0", "kind1", "kind2"]


def png(seed, kind=None, width=96, height=64):
    file = io.BytesIO()
    Image.fromarray(scene(seed, width, height, kind)).save(file, "PNG")
    return file.getvalue()


def pictures(each=6):
    """By name."""
    return {f"kind{kind}/{n:02}.png": png(100 * kind + n, kind) for kind in range(3) for n in range(each)}


def pack(path, members):
    """A zip or tar file, as its name says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pairs = members.items() if isinstance(members, dict) else members
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in pairs:
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        for name, data in pairs:
            info = tarfile.TarInfo(name) if isinstance(name, str) else name
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def hugging_face(path, members, **columns):
    """Parquet as `datasets` writes it, with each picture's folder as its class."""
    import datasets

    path.parent.mkdir(parents=True, exist_ok=True)

    rows = {
        "image": [{"bytes": data, "path": name} for name, data in members.items()],
        "label": [CLASSES.index(name.partition("/")[0]) for name in members],
    }
    table = datasets.Dataset.from_dict(rows | columns).cast_column("image", datasets.Image())
    table.cast_column("label", datasets.ClassLabel(names=CLASSES)).to_parquet(path, batch_size=5)
    return path
