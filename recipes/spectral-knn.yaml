summary: The nearest normal clip in four spectral views; no network, seconds to fit
model_per: section
features: {kind: spectral-views, cancel_far: auto}
scorer: {kind: knn, distance: euclidean, per_band: true, density: ratio, density_neighbours: 1, density_shrinkage: true}
threshold: {rule: conformal, quantile: 0.9}
