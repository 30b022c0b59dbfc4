summary: The official autoencoder baseline, scored by its reconstruction error
features: {kind: log-mel, fft_size: 1024, hop: 512, bands: 128}
network: {kind: dense-autoencoder, frames: 5, hidden: [128, 128, 128, 128], bottleneck: 8}
training: {epochs: 100, batch_size: 256, learning_rate: 0.001, held_out: 0.1}
scorer: {kind: network}
threshold: {rule: gamma, quantile: 0.9}
editions:
  2020: {training.batch_size: 512, features.offset: 2.220446049250313e-16}
  2021: {training.batch_size: 512}
  2022: {training.batch_size: 512}
