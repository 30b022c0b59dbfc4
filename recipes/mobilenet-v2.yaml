summary: The official MobileNetV2 section classifier of 2021 and 2022
features: {kind: log-mel, fft_size: 1024, hop: 512, bands: 128}
network: {kind: mobilenet-v2, width: 0.5, frames: 64, hop: 8}
training: {epochs: 20, batch_size: 32, learning_rate: 0.00001, held_out: 0.1}
scorer: {kind: log-odds}
threshold: {rule: gamma, quantile: 0.9}
