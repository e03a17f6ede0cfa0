"""Word and character n-grams of texts in any language, weighted by TF-IDF.

An n-gram is known by a 64-bit hash of its characters. The hashes are part of the model file's format.
Everything but counting is worked out once for each distinct word.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from truelabel.threads import each, parts

MAX_CHARACTERS = 5000  # of one text that are read
MAX_FITTED_CHARACTERS = 5_000_000  # that a vocabulary is learned from
MAX_NGRAMS = 40_000  # of words, and as many of characters
LENGTHS = (3, 4)  # of character n-grams, in which the two ends of a word count as characters

# Signs and emoji are words of their own, and so is each Chinese character. In other scripts without spaces a
# phrase stays one word, and its character n-grams do the work.
_OWN_WORD = r"([\pP\pS\p{Han}])"
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Vocabulary:
    """The n-grams of one column that occur in two texts or more, with the weight of each."""

    words: np.ndarray  # hashes of words and of pairs of words
    word_weight: np.ndarray
    characters: np.ndarray
    character_weight: np.ndarray

    @classmethod
    def fit(cls, codes: np.ndarray, texts: np.ndarray) -> "Vocabulary":
        """Learn from the distinct ones among ``texts[codes]``."""
        used = texts[pd.unique(codes)]
        size = np.cumsum([min(len(text), MAX_CHARACTERS) for text in used])[-1]
        words = _Words(used[:: size // MAX_FITTED_CHARACTERS + 1])
        return cls(*_commonest(*words.word_counts()), *_commonest(*words.character_counts()))

    @cached_property
    def _indexes(self) -> tuple[pd.Index, pd.Index]:
        indexes = pd.Index(self.words), pd.Index(self.characters)
        assert all(
            index.is_unique for index in indexes
        )  # This builds their tables, which threads must not do.
        return indexes

    def transform(self, codes: np.ndarray, texts: np.ndarray) -> Any:
        """Return a row for each of ``texts[codes]``: words and characters side by side, each of unit length."""
        by_word, by_character = self._indexes

        def encode(part: slice) -> Any:
            words = _Words(texts[codes[part]])
            blocks = [
                _weighted(words.word_counts(by_word)[0], self.word_weight),
                _weighted(words.character_counts(by_character)[0], self.character_weight),
            ]
            return sparse.hstack(blocks, format="csr")

        encoded = each(encode, parts(len(codes), 1, 4096))
        return encoded[0] if len(encoded) == 1 else sparse.vstack(encoded, format="csr")


def ngram_matrix(vocabularies: list[Vocabulary], columns: list[tuple[np.ndarray, np.ndarray]]) -> Any:
    """Return the n-grams of all text columns as float32 CSR with rows of unit length, or None if it has none."""
    if not any(len(vocabulary.words) + len(vocabulary.characters) for vocabulary in vocabularies):
        return None
    blocks = [vocabulary.transform(*column) for vocabulary, column in zip(vocabularies, columns, strict=True)]
    return _unit_rows(blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr"))


class _Words:
    """Some texts as one run of words: the text that each stands in, and which distinct word it is."""

    def __init__(self, texts: np.ndarray) -> None:
        cut = pa.array([text[:MAX_CHARACTERS].encode(errors="replace") for text in texts], pa.large_binary())
        spaced = pc.utf8_split_whitespace(cut.view(pa.large_string()))
        chunks = spaced.flatten().dictionary_encode()
        plain = pc.utf8_lower(pc.utf8_normalize(chunks.dictionary, "NFKC"))
        plain = pc.replace_substring_regex(
            pc.replace_substring_regex(plain, r"[\p{Cf}\p{Cc}]", ""), _OWN_WORD, r" \1 "
        )
        split = pc.utf8_split_whitespace(plain).take(chunks.indices)
        rows = pc.list_parent_indices(spaced).to_numpy()[pc.list_parent_indices(split).to_numpy()]
        filled = pc.not_equal(split.flatten(), "")
        words = split.flatten().filter(filled).dictionary_encode()

        self.n_texts, self.n_words = len(texts), len(words.dictionary)
        self.rows, self.words = rows[filled.to_numpy(zero_copy_only=False)], words.indices.to_numpy()
        joined = "".join(f" {word} " for word in words.dictionary.to_pylist())
        self.letters = np.frombuffer(joined.encode("utf-32-le"), "<u4").astype(np.uint64)
        self.lengths = pc.utf8_length(words.dictionary).to_numpy() + 2
        self.owner = np.repeat(np.arange(self.n_words), self.lengths)  # the word of each letter

    def word_counts(self, known: pd.Index | None = None) -> tuple[Any, np.ndarray]:
        """Count the words and pairs of words in each text, and return the hash of each column."""
        starts = np.cumsum(self.lengths) - self.lengths
        place = (np.arange(len(self.letters)) - starts[self.owner]).astype(np.uint64)
        single = np.add.reduceat(_mix(self.letters + (place << np.uint64(32))), starts)[self.words]
        paired = self.rows[1:] == self.rows[:-1]
        hashes = np.concatenate([single, (_mix(single[:-1]) + single[1:])[paired]])
        return _count(np.concatenate([self.rows, self.rows[1:][paired]]), hashes, self.n_texts, known)

    def character_counts(self, known: pd.Index | None = None) -> tuple[Any, np.ndarray]:
        """Count the character n-grams in each text, and return the hash of each column."""
        owners, hashes, running = [], [], self.letters
        for length in range(2, max(LENGTHS) + 1):
            running = running[:-1] * _FACTOR + self.letters[length - 1 :]
            if length in LENGTHS:
                inside = self.owner[: len(running)] == self.owner[length - 1 :]
                owners.append(self.owner[: len(running)][inside])
                hashes.append(running[inside])
        of_words, columns = _count(np.concatenate(owners), np.concatenate(hashes), self.n_words, known)
        return _ones(self.rows, self.words, (self.n_texts, self.n_words)) @ of_words, columns


def _mix(numbers: np.ndarray) -> np.ndarray:
    for _ in range(2):
        numbers = numbers * _FACTOR
        numbers ^= numbers >> np.uint64(29)
    return numbers


def _count(
    rows: np.ndarray, hashes: np.ndarray, n_rows: int, known: pd.Index | None
) -> tuple[Any, np.ndarray]:
    columns, names = pd.factorize(hashes) if known is None else (known.get_indexer(hashes), known.to_numpy())
    return _ones(rows[columns >= 0], columns[columns >= 0], (n_rows, len(names))), names


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    places = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.coo_array((np.ones(len(rows), np.float32), places), shape).tocsr()  # which adds up repeats


def _commonest(counts: Any, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    texts = np.bincount(counts.indices, minlength=len(hashes))
    kept = np.flatnonzero(texts > 1)
    kept = kept[np.lexsort((hashes[kept], -texts[kept]))][:MAX_NGRAMS]
    return hashes[kept], (1 + np.log((1 + counts.shape[0]) / (1 + texts[kept]))).astype(np.float32)


def _weighted(counts: Any, weight: np.ndarray) -> Any:
    counts.data = (1 + np.log(counts.data)) * weight[counts.indices]
    return _unit_rows(counts)


def _unit_rows(matrix: Any) -> Any:
    sizes = np.diff(matrix.indptr)
    squares = np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1][sizes > 0])
    matrix.data /= np.repeat(np.sqrt(squares), sizes[sizes > 0])
    return matrix
