features: {kind: waveform}
network: {kind: lora, model: eat, frames: 3200, rank: 2, size: 8, pooling: mean, loss: arcface, classes: section-domain}
training: {epochs: 2}
scorer: {kind: knn}
