summary: The nearest normal clips in five views of the sound; no network, seconds to fit
model_per: section
features: {kind: sound-views, channel: all, band: all, cancel_far: auto}
scorer:
  kind: knn
  distance: euclidean
  per_band: true
  k: 2
  density: ratio
  density_neighbours: 2
  density_shrinkage: true
  least_density: 0.5  # dB
  most_density: 4
  largest_bank: 4000
threshold: {rule: conformal, quantile: 0.9}
