"""Times MMR in NumPy. Prints the median microseconds, then the rows picked.

Usage: numpy_mmr.py FILE ROWS PICKS, where each float32 row of FILE is a score and then a vector.
"""

import statistics
import sys
import timeit

import numpy as np
from numpy.typing import NDArray


def mmr(scores: NDArray[np.float32], vectors: NDArray[np.float32], picks: int) -> list[int]:
    """One matrix-vector product for each pick, with a running maximum."""
    shrink = 1 / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    gain = 0.5 * scores / scores.max()
    picked = [int(gain.argmax())]
    nearest = np.full(len(scores), -1, dtype=np.float32)
    while len(picked) < picks:
        last = picked[-1]
        gain[last] = -np.inf
        np.maximum(nearest, (vectors @ vectors[last]) * (shrink * shrink[last]), out=nearest)
        picked.append(int((gain - 0.5 * nearest).argmax()))
    return picked


def main() -> None:
    rows = np.fromfile(sys.argv[1], dtype="<f4").reshape(int(sys.argv[2]), -1)
    scores, vectors, picks = rows[:, 0].copy(), rows[:, 1:].copy(), int(sys.argv[3])
    seconds = timeit.repeat(lambda: mmr(scores, vectors, picks), number=1, repeat=50)
    print(statistics.median(seconds) * 1e6, *mmr(scores, vectors, picks))


if __name__ == "__main__":
    main()
