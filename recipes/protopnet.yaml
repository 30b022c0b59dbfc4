summary: ProtoPNet, which can show the training sound behind a score (Kaltampanidis et al., 2020)
model_per: section
features: {kind: log-mel, fft_size: 2048, hop: 1024, bands: 128, offset: 1.0}
network: {kind: protopnet, pool: 2, prototypes: 1, prototype_shape: [4, 4], project_every: 5}  # table 2
training: {epochs: 100, batch_size: 32, learning_rate: 0.001, held_out: 0.1, restore_best: true}
scorer: {kind: network}
threshold: {rule: gamma, quantile: 0.9}
machines:
  fan: &table1 {network.pool: 3, network.prototype_shape: [1, 1]}
  pump: *table1
  slider: *table1
  ToyCar: {features.offset: 2.2e-16, network.prototypes: 3, network.prototype_shape: [6, 6]}  # table 3
  ToyConveyor: {features.offset: 2.2e-16, network.prototype_shape: [6, 1]}  # table 4
  ToyTrain: {features.offset: 2.2e-16}
