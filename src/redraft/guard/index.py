"""A folder of documents as passages, searched by meaning and by words."""

import logging
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from redraft.cache import cache_folder
from redraft.errors import InputError, RedraftError
from redraft.models.encoder import Vectors, shared_encoder
from redraft.text import text_windows, words
from redraft.turns import fingerprint

ENDINGS = (".md", ".txt", ".rst")
PASSAGE_CHARS = 1200
# Reciprocal rank fusion: the larger, the less a first place counts beside the next ones.
FUSION = 10


class Passage(NamedTuple):
    # As FILE#NUMBER.
    source: str
    text: str
    score: float = 0


def read_passages(folder: Path) -> list[Passage]:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    if others := [path for path in files if path.suffix.lower() not in ENDINGS]:
        logging.getLogger(__name__).warning(
            "%d files, such as %s, are not indexed. Save them as %s.", len(others), others[0], " or ".join(ENDINGS)
        )
    passages = []
    for path in (path for path in files if path.suffix.lower() in ENDINGS):
        try:
            texts = _split(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError(f"The document {path} is not UTF-8. Save it as UTF-8.") from None
        passages += [Passage(f"{path.relative_to(folder).as_posix()}#{n}", text) for n, text in enumerate(texts, 1)]
    if not passages:
        raise InputError(f"No documents in {folder}. Put {', '.join(ENDINGS)} files there, or correct `documents`.")
    return passages


def _split(document: str) -> Iterator[str]:
    """Paragraphs, each under its heading."""
    heading = ""
    for paragraph in re.split(r"\n\s*\n", document):
        if found := re.match(r"\s*#+ (.{1,200})(?:\n|$)", paragraph):
            heading, paragraph = f"{found[1].strip()}: ", paragraph[found.end() :]
        if text := " ".join(paragraph.split()):
            yield from (heading + piece for piece in text_windows(text, PASSAGE_CHARS))


def stored_vectors(folder: Path, texts: Sequence[str], encoder: str) -> tuple[Vectors, int]:
    """The texts' vectors, and how many were new. They are kept by content, so only what changed is encoded."""
    path = cache_folder() / f"index-{fingerprint(str(folder.resolve()), encoder)[:16]}.sqlite"
    keys = [fingerprint(text)[:24] for text in texts]
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
            known = dict(database.execute("SELECT key, vector FROM vectors"))
            fresh = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
            for chunk in batched(fresh, 512, strict=False):
                vectors = shared_encoder(encoder).encode([fresh[key] for key in chunk])[:, 1]
                known |= (rows := {key: vector.tobytes() for key, vector in zip(chunk, vectors, strict=True)})
                with database:
                    database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows.items())
            with database:
                database.executemany("DELETE FROM vectors WHERE key = ?", zip(known.keys() - set(keys), strict=True))
    except (OSError, sqlite3.Error) as error:
        raise RedraftError(f"Can't use the index {path}: {error}. Delete it, and it will be made again.") from None
    return np.stack([np.frombuffer(known[key], dtype=np.float32) for key in keys]), len(fresh)


def _terms(text: str) -> list[str]:
    return [word.removesuffix("'s").removesuffix("s")[:7] for word in words(text)]


class Index:
    def __init__(self, passages: Sequence[Passage], vectors: Vectors, encoder: str) -> None:
        import bm25s
        import faiss

        self.passages = passages
        self._vectors = vectors
        self._encoder = shared_encoder(encoder)
        # A quarter of the bytes to read for each search. The scores given are from the exact vectors.
        self._by_meaning = faiss.IndexScalarQuantizer(
            vectors.shape[1], faiss.ScalarQuantizer.QT_8bit_uniform, faiss.METRIC_INNER_PRODUCT
        )
        self._by_meaning.train(vectors)
        self._by_meaning.add(vectors)
        self._by_words = bm25s.BM25()
        self._by_words.index([_terms(passage.text) for passage in passages], show_progress=False)

    def search(self, queries: Sequence[str], count: int) -> list[list[Passage]]:
        """Best first by both rankings, each with its cosine to the query."""
        asked, depth = np.ascontiguousarray(self._encoder.encode(queries)[:, 1]), min(30, len(self.passages))
        results = []
        for query, vector, by_meaning in zip(queries, asked, self._by_meaning.search(asked, depth)[1], strict=True):
            scores = self._by_words.get_scores(_terms(query) or ["\0"])
            best = np.argpartition(-scores, depth - 1)[:depth]
            by_words = [place for place in best[np.argsort(-scores[best])] if scores[place] > 0]
            fused: Counter[int] = Counter()
            for ranking in (by_meaning, by_words):
                fused.update({int(place): 10**6 // (FUSION + rank) for rank, place in enumerate(ranking)})
            places = [place for place, _ in fused.most_common(count)]
            results.append([self.passages[i]._replace(score=float(self._vectors[i] @ vector)) for i in places])
        return results
