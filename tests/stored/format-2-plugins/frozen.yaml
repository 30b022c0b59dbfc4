features: {kind: pretrained, model: eat, layer: 1, deviation_power: 2}
scorer: {kind: knn, per_band: true}
