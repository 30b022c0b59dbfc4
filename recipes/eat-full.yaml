summary: EAT fully fine-tuned with ArcFace, after the winner of 2025; needs the 'pretrained' extra and a GPU
model_per: edition
supplemental: true
features: {kind: waveform, cancel_far: auto}
network:
  kind: encoder
  model: worstchan/EAT-base_epoch30_pretrain  # or a folder
  frames: 160000
  tune: all
  pooling: mean
  size: null
  loss: {kind: arcface, margin: 0.2, scale: 30}
training:
  epochs: 45  # about 20,000 steps on the 2025 edition
  batch_size: 32
  learning_rate: 0.00005
  schedule: cosine
  warmup_share: 0.05
  weight_decay: 0.01
  held_out: 0.1
  random_crop: true
  augment: [{kind: noise, source: supplemental, required: false}]
scorer: {kind: knn, distance: cosine}
threshold: {rule: conformal, quantile: 0.9}
