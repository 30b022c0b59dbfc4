summary: The nearest normal clip in six spectral views, fused with a small embedding learned from one of them
members:
  - recipe:
      name: modulation-knn
      model_per: section
      features: {kind: spectral-views, modulation: true, cancel_far: auto}
      scorer:
        {kind: knn, distance: euclidean, per_band: true, density: ratio, density_neighbours: 1, density_shrinkage: true}
  - recipe:
      name: learned-embedding
      model_per: edition
      features: {kind: spectral-views, modulation: true, cancel_far: auto}
      network: {kind: learned-embedding, rows: [32, 40]}  # the modulation spectrum
      training:
        epochs: 20
        batch_size: 128
        learning_rate: 0.003
        schedule: cosine
        warmup_share: 0.3
        weight_decay: 0.01
        mixup_share: 0.5
      scorer: {kind: knn, distance: cosine, per_section: true, density: domain, logarithm: true}
    seeds: [0, 1]
    weight: 0.5
weights: earned
threshold: {rule: conformal, quantile: 0.9}
