summary: Gaussian mixtures on rank-pooled log-mel spectra (Guan et al., 2023); no network
model_per: section
features: {kind: rank-pooled-log-mel, fft_size: 1024, hop: 512, bands: 128, decays: [1.0, 0.9, 0.5], cancel_far: auto}
scorer: {kind: gmm, components: 2}
threshold: {rule: conformal, quantile: 0.9}
