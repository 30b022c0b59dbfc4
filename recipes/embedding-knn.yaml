summary: The nearest normal clip in embeddings that you computed elsewhere; no network
model_per: section
features: {kind: embeddings}  # .npy files in place of the audio, or beside it with folder: DIR
scorer: {kind: tiled-knn, row_groups: 10, column_groups: 8, density: ratio, density_neighbours: 2, largest_bank: 4000}
threshold: {rule: conformal, quantile: 0.9}
