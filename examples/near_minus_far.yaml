summary: Frozen BEATs on both microphones, near minus far
model_per: section
features: {kind: near-minus-far, model: BEATs_iter3.pt, layer: -1, pooling: mean}
scorer: {kind: knn, distance: euclidean, per_band: true}
