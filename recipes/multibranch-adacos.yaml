summary: Multi-branch CNN embedding with sub-cluster AdaCos and nearest neighbours; wants a GPU
model_per: edition
features: {kind: waveform, cancel_far: auto}
network: {kind: multibranch, frames: 160000, fft_sizes: [256, 1024, 4096], sub_clusters: 16, featex: false}
training:
  epochs: 16
  batch_size: 64
  learning_rate: 0.001
  weight_decay: 0.01
  held_out: 0.1
  random_crop: true
  mixup_share: 0.5
  mixup_alpha: 1.0
scorer: {kind: knn, distance: cosine, references: smote}
threshold: {rule: conformal, quantile: 0.9}
editions:  # each edition's longest clips, in samples
  2020: {network.frames: 176000}
  2023: {network.frames: 288000}
  2024: {network.frames: 192000}
  2025: {network.frames: 192000}
  2026: {network.frames: 256000}
