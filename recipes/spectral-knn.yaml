summary: "Start here: nearest normal clip in several spectral views; no network, seconds to fit"
model_per: section
features: {kind: rank-pooled-log-mel, decays: [1.0, 0.5], cancel_far: auto}
scorer: {kind: knn, distance: euclidean, per_band: true, density: ratio}
threshold: {rule: conformal, quantile: 0.9}
