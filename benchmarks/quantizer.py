"""`VectorQuantizer` is fitted to the 240,000 pixels of coffee.png, against scikit-learn's `KMeans`,
as the mean of five seeds. It then encodes float32 rows, against faiss's exact search, and 99.9% of
the codes must match.
"""

import faiss
import numpy as np
from PIL import Image
from sklearn.cluster import KMeans

from benchmarks.harness import SHARED, best_time, blobs, header, race_cells, row
from covey import VectorQuantizer


def compare_fits(pixels, colours):
    def both(seed):
        models = VectorQuantizer(colours, random_state=seed), KMeans(colours, random_state=seed)
        times = [best_time(lambda model=model: model.fit(pixels), 0.3)[0] for model in models]
        return *times, models[0].distortion(pixels), models[1].inertia_ / len(pixels)

    VectorQuantizer(colours).fit(pixels)
    ours, theirs, *distortions = np.mean([both(seed) for seed in range(5)], axis=0)
    row(colours, *race_cells(ours, theirs), *(f"{value:.2f}" for value in distortions))


def faiss_encoder(model):
    n_codes, columns = model.codebook_.shape
    if len(model.subspaces_) == 1:
        index = faiss.IndexFlatL2(columns)
        index.add(model.codebook_)
        return lambda rows: index.search(rows, 1)[1].ravel()
    product = faiss.ProductQuantizer(columns, len(model.subspaces_), n_codes.bit_length() - 1)
    codebooks = np.array([model.codebook_[:, run] for run in model.subspaces_])
    faiss.copy_array_to_vector(codebooks.ravel(), product.centroids)
    return product.compute_codes


def compare_encoding(name, rows, n_codes, n_subspaces=1):
    rows = rows.astype(np.float32)
    model = VectorQuantizer(n_codes, n_subspaces=n_subspaces, max_iter=10, random_state=0)
    model.fit(rows[:: len(rows) // 20_000 + 1]).encode(rows)
    encode = faiss_encoder(model)
    ours, codes = best_time(lambda: model.encode(rows))
    theirs, expected = best_time(lambda: encode(rows))
    assert np.mean(codes == expected) > 0.999
    row(name, n_codes, n_subspaces, *race_cells(ours, theirs))


def main():
    picture = Image.open(SHARED / "large" / "coffee.png").convert("RGB")
    pixels = np.asarray(picture, float).reshape(-1, 3)
    header("colours", "time", "ratio", "distortion", "scikit-learn's")
    for colours in (16, 256):
        compare_fits(pixels, colours)

    header("encoding", "codes", "subspaces", "time", "ratio")
    for colours in (16, 256):
        compare_encoding("coffee.png", pixels, colours)
    compare_encoding("200,000 x 16", blobs(200_000, 16, 50)[0], 256)
    wide = blobs(100_000, 128, 50)[0]
    compare_encoding("100,000 x 128", wide, 256)
    compare_encoding("100,000 x 128", wide, 256, 16)


if __name__ == "__main__":
    main()
