features: {kind: log-mel, bands: 4, fft_size: 64}
network: {kind: dense-autoencoder, hidden: [4], bottleneck: 2}
training: {epochs: 1, augment: [{kind: specaugment}]}
scorer: {kind: network}
