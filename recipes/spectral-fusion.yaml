summary: spectral-knn, fused with a small embedding that is learned from the modulation spectrum
members:
  - recipe: spectral-knn
  - recipe:
      name: learned-embedding
      model_per: edition
      features: {kind: sound-views, cancel_far: auto}
      network: {kind: learned-embedding, rows: [0, 8]}  # the modulation spectrum
      training:
        epochs: 20
        batch_size: 128
        learning_rate: 0.003
        schedule: cosine
        warmup_share: 0.3
        weight_decay: 0.01
        mixup_share: 0.5
      scorer: {kind: knn, distance: cosine, per_section: true, density: domain, logarithm: true, largest_bank: 4000}
    seeds: [0, 1]
    weight: 0.5
weights: earned
threshold: {rule: conformal, quantile: 0.9}
