features: {kind: log-mel, bands: 4, fft_size: 64}
scorer: {kind: loudness}
