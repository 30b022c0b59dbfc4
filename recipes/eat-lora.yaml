summary: EAT fine-tuned by LoRA; needs the 'pretrained' extra and a GPU
model_per: edition
features: {kind: waveform, cancel_far: auto}
network:
  kind: lora
  model: worstchan/EAT-base_epoch30_pretrain  # or a folder
  frames: 160000
  rank: 64
  adapt: [qkv]
  pooling: class-token
  size: 256
training:
  epochs: 25
  batch_size: 8
  learning_rate: 0.0001
  warmup_steps: 5000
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
