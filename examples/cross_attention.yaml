summary: Frozen BEATs with cross-attention from the near to the far microphone
model_per: edition
features: {kind: waveform, channels: [0, 1]}
network: {kind: noise-aware, model: BEATs_iter3.pt}
training: {epochs: 20, batch_size: 8, learning_rate: 0.0001, average: 5}
scorer: {kind: knn, distance: cosine, per_band: true, density: variance-minimisation}
