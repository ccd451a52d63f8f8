"""Small synthetic wikis on disk."""

import gzip
import json
import random

WORDS = {
    "bird": ["flies", "sings", "feathers", "nest", "beak", "wings"],
    "tree": ["leaves", "bark", "roots", "timber", "trunk", "acorn"],
    "river": ["flows", "delta", "banks", "flood", "source", "bridge"],
}
MORE_WORDS = {
    "film": ["directed", "starring", "cinema", "premiere", "scenes", "sequel"],
    "town": ["mayor", "census", "streets", "suburb", "market", "parish"],
    "province": ["governor", "capital", "districts", "borders", "assembly", "region"],
}
ENE_TYPES = {"bird": "Bird", "tree": "Flora", "river": "River"}
ENE_TYPES |= {"film": "Movie", "town": "City", "province": "Province"}
FILLER = ["the", "old", "north", "known", "small", "great", "first", "often", "many", "near"]
TAXONOMY = "id\tparent\nlife\t\nbird\tlife\ntree\tlife\nplace\t\nriver\tplace\n"


def kind_of(page_id):
    return list(WORDS)[page_id % len(WORDS)]


def text_of(kind, seed):
    chance = random.Random(seed)
    words = chance.choices((WORDS | MORE_WORDS)[kind], k=4) + chance.choices(FILLER, k=4)
    chance.shuffle(words)
    return " ".join(words)


def page(page_id, **fields):
    text = text_of(kind_of(page_id), page_id)
    return {"id": page_id, "title": f"Page {page_id}", "text": text} | fields


def write_dump(folder, pages, wiki="enwiki", date="20260101"):
    """A CirrusSearch dump."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{wiki}-{date}-cirrussearch-content.json.gz"
    with gzip.open(path, "wt", encoding="utf-8") as file:
        for record in pages:
            fields = {key: value for key, value in record.items() if key != "id"}
            print(json.dumps({"index": {"_id": str(record["id"])}}), file=file)
            print(json.dumps({"wiki": wiki, "namespace": 0} | fields), file=file)
    return path


def write_labels(path, labels):
    """`labels` maps page ids to a type, or lists the ids that get their own kind."""
    labels = labels if isinstance(labels, dict) else {number: kind_of(number) for number in labels}
    rows = "".join(f"{page_id}\t{label}\n" for page_id, label in labels.items())
    path.write_text(f"page_id\tlabel\n{rows}")
    return path


def content_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
