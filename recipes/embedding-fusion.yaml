summary: A small learned embedding fused with the nearest neighbour, on embeddings that you computed elsewhere
members:
  - recipe: embedding-knn
  - recipe:
      name: learned-embedding
      model_per: edition
      features: {kind: embeddings}
      network: {kind: learned-embedding, size: 256, swap_share: 0, bump_share: 0.25}
      training:
        epochs: 30
        batch_size: 128
        learning_rate: 0.003
        schedule: cosine
        warmup_share: 0.3
        weight_decay: 0.01
        mixup_share: 1
      scorer:
        {kind: knn, distance: cosine, k: 4, per_section: true, density: domain, logarithm: true, largest_bank: 4000}
    seeds: [0, 1]
    weight: 0.6
weights: earned
threshold: {rule: conformal, quantile: 0.9}
